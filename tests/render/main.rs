//! Tests of the displays. `test_render_numpy.py` checks their statistics against NumPy, and
//! `test_display_browser.py` checks them in JupyterLab.

mod builders;
mod card;
mod device;
mod digest;
mod explain;
mod limits;
mod live;
mod models;
mod plots;
mod support;
mod text;
