//! The languages that plugins are written in, and the files of a new project in each.

use std::path::Path;

use clap::ValueEnum;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Language {
    Rust,
    #[value(alias = "py")]
    Python,
    #[value(alias = "ts")]
    Typescript,
    #[value(alias = "js")]
    Javascript,
    C,
    Go,
}

macro_rules! template {
    ($path:literal) => {
        include_str!(concat!("../../assets/templates/", $path))
    };
}
pub(super) use template;

impl Language {
    /// The language of the project in `folder`.
    pub(super) fn of(folder: &Path) -> Option<Self> {
        let mark = |language: &Self| {
            if *language == Self::Rust { "Cargo.toml" } else { language.files()[0].0 }
        };
        Self::value_variants()
            .iter()
            .copied()
            .find(|language| folder.join(mark(language)).is_file())
    }

    /// Each path and its template. The first is the author's own code.
    pub(super) fn files(self) -> Vec<(&'static str, &'static str)> {
        let script = |source| {
            vec![
                (source, template!("script/plugin.ts")),
                ("tenter.ts", template!("script/tenter.ts")),
                ("host.d.ts", template!("script/host.d.ts")),
                ("tsconfig.json", template!("script/tsconfig.json")),
            ]
        };
        match self {
            Self::Rust => vec![
                ("src/lib.rs", template!("rust/lib.rs")),
                ("src/tenter.rs", template!("rust/tenter.rs")),
                ("Cargo.toml", template!("rust/Cargo.toml.in")),
            ],
            Self::Python => vec![
                ("plugin.py", template!("python/plugin.py")),
                ("tenter.py", template!("python/tenter.py")),
            ],
            Self::Typescript => script("plugin.ts"),
            Self::Javascript => script("plugin.js"),
            Self::C => {
                vec![("plugin.c", template!("c/plugin.c")), ("tenter.h", template!("c/tenter.h"))]
            }
            Self::Go => vec![
                ("plugin.go", template!("go/plugin.go.in")),
                ("tenter/tenter.go", template!("go/tenter.go")),
                ("tenter/abi.go", template!("go/abi.go")),
                ("go.mod", template!("go/go.mod.in")),
            ],
        }
    }

    /// What a build leaves in the project, beside the component.
    pub(super) fn ignored(self) -> &'static str {
        match self {
            Self::Rust => "/target\n",
            Self::Python => "__pycache__\n",
            Self::Typescript | Self::Javascript => "/node_modules\n",
            Self::C => "/bindings\n",
            Self::Go => "",
        }
    }
}
