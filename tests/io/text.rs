//! Tables as people save them.

use tensorbook::Result;
use tensorbook::prelude::*;

use crate::assert_says;

fn load_with(options: &Csv, content: impl AsRef<[u8]>) -> Result<Tensor> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, content)?;
    options.load(&file)
}

fn load(content: impl AsRef<[u8]>) -> Result<Tensor> {
    load_with(&Csv::new(), content)
}

#[track_caller]
fn assert_table(loaded: Result<Tensor>, columns: usize, values: &[f64], case: &str) {
    let table = loaded.unwrap_or_else(|error| panic!("{case:?}: {error}"));
    assert_eq!(*table.shape(), [values.len() / columns, columns], "{case:?}");
    assert_eq!(format!("{:?}", table.to_vec::<f64>()), format!("{values:?}"), "{case:?}");
}

#[test]
fn every_spelling_of_a_table_reads_alike() {
    let values = [0.5, -2.0, 1234.25, 4.0];
    for text in [
        "0.5,-2\n1234.25,4",
        "\u{feff}0.5,-2\r\n1234.25,4\r\n",
        "0.5,-2\r1234.25,4\r",
        "a,b\n\n0.5, -2\n,\n \n1234.25, 4\n\n",
        "Results of 2024\nExported,2024-01-05\n\n\"a, in m\",\"b\nof 2\"\n0.5,-2\n1234.25,4\n",
        "Title,,\n,,\na,b,\n0.5,-2,\n1234.25,4,\n",
        "\"0.5\",\"-2\"\n\"1,234.25\",\"4\"\n",
        "\"0,5\",-2\n\"1234,25\",4\n",
        "sep=;\na;b\n0,5;-2\n1.234,25;4\n",
        "0.5;-2\n1'234.25;4\n",
        "a, m\tb\n0,5\t−2\n1\u{a0}234,25\t4\n",
        "# a b\n  5e-01   -2.0\n1234.25 +4\n# end\n",
        "0,5 -2\n1234,25 4\n",
        "0.5|-2\n1234.25|4\n",
        "50%,(2)\n\"$1,234.25\",4 €\n",
        ",a,b\n0,0.5,-2\n1,1234.25,4\n",
        ",0,1\n0,0.5,-2\n1,1234.25,4\n",
        ",a,b\ncat,0.5,-2\ndog,1234.25,4\n",
        "# made today, 2024\n# a,b\n0.5,-2\n# one, two\n#three\n1234.25,4\n",
        "Author,Ada\n\na,b\n---,---\n0.5,-2\n1234.25,4\n",
        ",,0.5,-2\n,,1234.25,4\n",
    ] {
        assert_table(load(text), 2, &values, text);
    }
    let utf16: Vec<_> = "\u{feff}0.5\t-2\r\n1234.25\t4".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_table(load(utf16), 2, &values, "UTF-16");
    assert_table(load(b"Gr\xf6\xdfe;b\n0,5;-2\n1234,25;4"), 2, &values, "Latin-1");
}

#[test]
fn single_columns_missing_values_and_large_integers() {
    let nan = f64::NAN;
    assert_table(load("1\n2\n"), 1, &[1.0, 2.0], "a column");
    assert_table(load("My data, of 2024\nweight in kg\n1.5\n2\n"), 1, &[1.5, 2.0], "a titled column");
    assert_table(load("a\n\"\"\n\n2\n"), 1, &[nan, 2.0], "a gap in a column");
    assert_table(load("1,5\n2,5\n"), 2, &[1.0, 5.0, 2.0, 5.0], "two columns");
    assert_table(
        load("NaN,NA\n#N/A,1\n2,\nTRUE,-inf\n"),
        2,
        &[nan, nan, nan, 1.0, 2.0, nan, 1.0, -f64::INFINITY],
        "gaps",
    );
    assert_eq!(load("9007199254740993,1").unwrap().to_vec::<i64>(), [9007199254740993, 1]);
}

#[test]
fn what_is_wrong_or_ambiguous_is_named_with_its_line() {
    for (text, cause) in [
        ("1,2\r\n\r\n3,x\r\n", "line 3: `x` in column 2"),
        ("1,2.5.1\n3,4\n", "line 1: `2.5.1`"),
        ("a,b\n1,oops\n3,4\n", "line 2: `oops` in column `b`"),
        ("a,b\n1\n3,4\n", "line 3: this row is 2 wide, but the table is 1"),
        ("1,2\n3\n", "line 2: this row is 1 wide, but the table is 2"),
        ("1,2\n3,4,5\n", "line 2: this row is 3 wide, but the table is 2"),
        ("1,2\n#DIV/0!,4\n", "line 2: `#DIV/0!`"),
        ("name,size\ncat,1\n", "`cat` in column `name` is not a number; Csv::new().columns"),
        ("1.234;2\n", "line 1: the mark in `1.234`"),
        ("1,234\t2\n", "line 1: the mark in `1,234`"),
        ("0,5;1.5\n", "another decimal mark"),
        ("weight\n1,5\n2,25\n", "line 2: `1,5` may be one number or two"),
        ("weight\nabout 1\n2\n", "line 2: `about 1`"),
        ("weight\n#REF!\n2\n", "line 2: `#REF!`"),
        ("x,y\nlost,row\n2,3\n", "line 2: `lost` in column `x`"),
        ("x,y\n-,-\n2,3\n", "line 2: `-` in column `x`"),
        ("-,-\n2,3\n", "line 1: `-` in column 1"),
        ("x,y\nlost\n2,3\n", "line 2: `lost`"),
        ("time,mass\ns,kg\n2,3\n", "skip_lines(2)"),
        ("weight\nunknown\n2\n", "line 2: `unknown`"),
        ("x,y\n#1,2\n3,4\n", "line 2: `#1`"),
        ("1,2\n# 3,4\n", "skip_comments()"),
        ("1 2\n#ff0000 4\n", "line 2: `#ff0000`"),
        ("colour,n\n#fff,1\n#000,2\n", "line 2: `#fff` in column `colour`"),
        ("just words\n", "no row of numbers"),
    ] {
        assert_says(load(text), cause);
    }
}

#[test]
fn options_settle_what_the_file_leaves_open() {
    for (options, text, columns, values) in [
        (Csv::new().decimal(','), "weight\n1,5\n2\n", 1, [1.5, 2.0]),
        (Csv::new().delimiter(','), "Title\n1,5\n", 2, [1.0, 5.0]),
        (Csv::new().skip_comments(), "1,2\n# 3,4\n", 2, [1.0, 2.0]),
        (Csv::new().skip_lines(2), "time,mass\ns,kg\n2,3\n", 2, [2.0, 3.0]),
        (Csv::new().columns(["x"]), "# x,y\n1,5\n2,6\n", 1, [1.0, 2.0]),
        (Csv::new().decimal(','), "1.234;2", 2, [1234.0, 2.0]),
        (Csv::new().skip_lines(1), "2020,2021\n1,2\n", 2, [1.0, 2.0]),
        (Csv::new().columns(["B", "a"]), "Pets\nname;a;b\n\"cat; tabby\";1;2,5\n", 2, [2.5, 1.0]),
    ] {
        assert_table(load_with(&options, text), columns, &values, text);
    }
    assert_says(load_with(&Csv::new().columns(["c"]), "a,b\n1,2\n"), "column names [\"c\"]");
}

#[test]
fn no_row_is_dropped_in_silence() {
    let likes = Csv::new().columns(["likes"]);
    for text in [
        "tag,likes\n#rust,10\npython,20\n#ml,30\n",
        "#,likes\n#1,10\n# 2,20\n\"#3\",30\n",
        "tag likes\n#rust 10\n# a remark\n#c 20\n#ml 30\n",
    ] {
        assert_table(load_with(&likes, text), 1, &[10.0, 20.0, 30.0], text);
    }
    assert_table(load("x,y\n?,?\n2,3\n"), 2, &[f64::NAN, f64::NAN, 2.0, 3.0], "question marks");
    assert_says(load_with(&likes, "likes,tag\n1,\"a\n2,b\n3,c\n"), "line 2: a quote opens");
}
