//! Tensors on a device.

use tensorbook::prelude::*;

use crate::support::*;

const SIM: Device = Device::Sim(1);

#[test]
fn only_the_summary_leaves_the_device_and_it_is_the_same() {
    let holed = noise(&[1003, 1501], 1);
    for (row, value) in [(1002, f32::NAN), (500, f32::INFINITY), (501, f32::NEG_INFINITY), (7, 40.0)] {
        holed.slice(s![row, 1500]).fill_(value);
    }
    let wide = Tensor::randint(i64::MIN / 2, i64::MAX / 2, [2, 700, 600]);
    for on_cpu in [holed.t(), holed.to(DType::F16), holed.gt(0.0), wide] {
        let on_sim = on_cpu.to(SIM);
        SIM.reset_stats().unwrap();
        let shown = on_sim.show();
        let moved = SIM.stats().unwrap().downloaded_bytes;
        assert!(moved < on_cpu.nbytes() / 10, "{moved} of {} bytes moved", on_cpu.nbytes());

        assert_eq!(html(&shown).replace("sim:1", "cpu"), html(&on_cpu));
        let blocks = |display: &dyn Show| json(display)["tensors"][0]["blocks"].as_array().unwrap().clone();
        for (there, here) in blocks(&shown).iter().zip(blocks(&on_cpu)) {
            assert_eq!(there["hash"], here["hash"]);
            for field in ["norm", "projection"] {
                assert!(
                    (there[field].as_f64().unwrap_or(0.0) - here[field].as_f64().unwrap_or(0.0)).abs() < 1e-9
                );
            }
        }
    }
}
