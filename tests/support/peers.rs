//! The official SDKs and a browser, driven by the scripts in `tests/peers`.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use super::guests::checkout;

/// A script, beside the packages that `.ci/with-tools` installs, or a path among those.
pub fn peer(path: &str) -> PathBuf {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = PathBuf::from(
            std::env::var_os("TENTER_PEERS").expect("run the tests through `make test`"),
        );
        for script in fs::read_dir(checkout().join("tests/peers")).unwrap().flatten() {
            if script.path().extension().is_some_and(|extension| extension == "mjs") {
                fs::copy(script.path(), folder.join(script.file_name())).unwrap();
            }
        }
        folder
    });
    FOLDER.join(path)
}
