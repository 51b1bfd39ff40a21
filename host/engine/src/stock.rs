//! The plugins that ship inside Tenter. `make stock` builds them from `guest-examples/`.

pub(crate) const STOCK: &[(&str, &[u8])] = &[
    ("budget", include_bytes!("../stock/budget.wasm")),
    ("git-guard", include_bytes!("../stock/git-guard.wasm")),
    ("redact", include_bytes!("../stock/redact.wasm")),
    ("text", include_bytes!("../stock/text.wasm")),
];
