//! The portal's files, as `bundle.js` makes them from `app/`.

macro_rules! bundled {
    ($name:literal) => {
        include_str!(concat!(env!("PORTAL_DIR"), "/", $name))
    };
}

pub const PAGE: &str = bundled!("index.html");

pub struct Asset {
    pub name: &'static str,
    pub media_type: &'static str,
    pub content: &'static str,
}

pub const ASSETS: [Asset; 3] = [
    Asset {
        name: "main.js",
        media_type: "text/javascript; charset=utf-8",
        content: bundled!("main.js"),
    },
    Asset {
        name: "main.css",
        media_type: "text/css; charset=utf-8",
        content: bundled!("main.css"),
    },
    Asset { name: "icon.svg", media_type: "image/svg+xml", content: bundled!("icon.svg") },
];
