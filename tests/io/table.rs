//! Named columns, from a file and back.

use tensorbook::Result;
use tensorbook::prelude::*;

use crate::assert_says;

fn load(content: impl AsRef<[u8]>) -> Result<Table> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, content)?;
    Table::load(&file)
}

fn saved(table: &Table, name: &str) -> Result<String> {
    let folder = tempfile::tempdir()?;
    table.save(folder.path().join(name))?;
    Ok(std::fs::read_to_string(folder.path().join(name))?)
}

#[test]
fn every_spelling_gives_the_same_columns() -> Result<()> {
    for text in [
        "name,mass\nwren; small,9.5\n#owl,\n",
        "\u{feff}name,mass\r\n\"wren; small\",9.5\r\n\r\n#owl,NA\r\n",
        "Birds\nname;mass\n\"wren; small\";9,5\n#owl;\n",
        "Birds,,\nSeen,2024,\n,,\nname,mass,\nwren; small,9.5,\n#owl,?,\n",
        "# from the garden\nname\tmass\nwren; small\t9.5\n# a remark\n#owl\tnull\n",
        ",name,mass\n,wren; small,9.5\n,#owl,\n",
    ] {
        let table = load(text).unwrap_or_else(|error| panic!("{text:?}: {error}"));
        assert_eq!(table.names(), ["name", "mass"], "{text:?}");
        assert_eq!(table.text("name")?, ["wren; small", "#owl"], "{text:?}");
        assert_eq!(format!("{:?}", table["mass"].to_vec::<f64>()), "[9.5, NaN]", "{text:?}");
    }
    Ok(())
}

#[test]
fn headers_of_every_kind() -> Result<()> {
    for (text, names, rows) in [
        ("1,2\n3,4\n", &["0", "1"][..], 2),
        ("# x,y\n1,2\n", &["x", "y"], 1),
        ("x,x,\na,b,c\n", &["x", "x.1", "2"], 1),
        ("country,2020\nChad,NA\nPeru,5\n", &["country", "2020"], 2),
        ("city\nNew York\nSan Jose\nOslo\n", &["city"], 3),
        ("a,b\n\nx,y\n\nz,w\n", &["a", "b"], 2),
        ("#,name\n1,a\n", &["#", "name"], 1),
        ("a,b\n", &["a", "b"], 0),
    ] {
        let table = load(text)?;
        assert_eq!((table.names(), table.len()), (names.to_vec(), rows), "{text:?}");
    }
    Ok(())
}

#[test]
fn categories_rows_and_tensors() -> Result<()> {
    let table = load("species,age,mass\nwren,10,9\nowl,2,400\n,10,11\n")?;
    let (codes, names) = table.categories("species")?;
    assert_eq!((codes.to_vec::<i64>(), names), (vec![2, 1, 0], vec!["".into(), "owl".into(), "wren".into()]));
    let (codes, names) = table.categories("age")?;
    assert_eq!((codes.to_vec::<i64>(), names), (vec![1, 0, 1], vec!["2".into(), "10".into()]));
    let old = table.rows(table["age"].gt(5));
    assert_eq!(old.to_tensor(["mass", "age"])?, Tensor::new([[9, 10], [11, 10]]));
    assert_eq!(table.rows(table["mass"].argsort(0)).text("species")?, ["wren", "", "owl"]);
    assert_eq!(load("id\n9007199254740993\n")?["id"].item::<i64>(), 9007199254740993);
    Ok(())
}

#[test]
fn what_is_wrong_is_named() -> Result<()> {
    let table = load("name,mass\nwren,9\nowl,heavy\n")?;
    assert_says(table.get("mass"), "line 3: `heavy` is not a number");
    assert_says(table.text("Name"), "the names are [\"name\", \"mass\"]");
    assert_says(table.with_column("x", Tensor::ones([3])), "has 3 rows, but the table has 2");
    assert_says(saved(&table, "birds.npy"), ".csv or .tsv");
    assert_says(load("a,b\nx,1\ny\nz,3\n"), "line 3: this row is 1 wide");
    assert_says(load(b"a,b\nK\xf6ln,1\n"), "line 2: `K\u{fffd}ln` is not UTF-8");
    assert_says(load(""), "no rows");
    Ok(())
}

#[test]
fn saving_keeps_values_and_keeps_text_from_running() -> Result<()> {
    let table = load("zip,note\n007,=1+1\n12,-\n")?.with_column("x", Tensor::new([0.1f32, f32::NAN]))?;
    table["zip"].slice(s![1]).fill_(13.5);
    assert_eq!(saved(&table, "t.csv")?, "zip,note,x\n007,'=1+1,0.1\n13.5,'-,NaN\n");

    let rng = &mut fastrand::Rng::with_seed(3);
    let pieces = ["a", "b c", ",", ";", "\"", "x\ny", "#", "=", "'", "é", "|", "@"];
    for _ in 0..200 {
        let mut word = || String::from_iter((0..rng.usize(..4)).map(|_| pieces[rng.usize(..pieces.len())]));
        let words = [word(), word(), word()];
        let table =
            Table::new().with_text("word", &words)?.with_column("n", Tensor::new([1.5, -2.0, 1e300]))?;
        for name in ["t.csv", "t.tsv"] {
            let again = load(saved(&table, name)?).unwrap_or_else(|error| panic!("{words:?}: {error}"));
            assert_eq!((again.text("word")?, &again["n"]), (words.to_vec(), &table["n"]));
        }
    }
    Ok(())
}

#[test]
fn the_display_escapes_text_and_stays_small() -> Result<()> {
    let table = load("<b>,n\n<script>,1\nx,\n")?;
    let shown = table.show();
    let html = shown.get("text/html").unwrap();
    assert!(html.contains("&lt;script&gt;") && !html.contains("<b>") && html.contains("1 missing"));

    let header = Vec::from_iter((0..100).map(|column| format!("c{column}"))).join(",");
    let wide = load(header + &format!("\n{}", ["1.5"; 100].join(",")).repeat(50))?;
    assert!(wide.show().get("text/html").unwrap().len() < 96_000);
    assert!(wide.to_string().contains("50 rows, 100 columns") && wide.to_string().contains("first 30"));
    Ok(())
}
