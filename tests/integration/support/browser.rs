//! Headless Chromium, driven over WebDriver: <https://www.w3.org/TR/webdriver2/>.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::process::Process;
use super::{Call, eventually, free_port};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --window-size=1280,1000";
const AXE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/tools/node/node_modules/axe-core/axe.min.js");
const ELEMENT_ID: &str = "element-6066-11e4-a52e-4f735466cecf";

/// Ends when dropped.
pub struct Browser {
    driver: Process,
    address: String,
    session: String,
    client: reqwest::Client,
    _home: TempDir,
}

impl Browser {
    pub async fn start() -> Self {
        let (home, port) = (TempDir::new().unwrap(), free_port());
        let mut flags: Vec<_> = FLAGS.split_whitespace().collect();
        // Chromium's sandbox refuses to run as root.
        flags.extend((home.path().metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
        let mut command = Command::new(program(&["chromedriver"]));
        command.arg(format!("--port={port}")).env("TMPDIR", home.path()).process_group(0);
        let driver = Process(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        let (address, client) = (format!("127.0.0.1:{port}"), Call::client());
        let is_ready = async || Call::new(&client, &address, "GET /status").try_send().await.is_ok();
        eventually("chromedriver listens", is_ready).await;

        let mut browser = Self { driver, address, session: String::new(), client, _home: home };
        let capabilities = json!({
            "acceptInsecureCerts": true,
            "goog:chromeOptions": { "binary": program(&["chromium", "chromium-browser"]), "args": flags },
            "goog:loggingPrefs": { "performance": "ALL", "browser": "SEVERE" },
            "timeouts": { "implicit": super::PATIENCE.as_millis() / 2, "script": super::PATIENCE.as_millis() * 2 },
        });
        let session = browser.send("", json!({ "capabilities": { "alwaysMatch": capabilities } })).await;
        browser.session = format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    pub async fn goto(&self, url: &str) {
        self.send("/url", json!({ "url": url })).await;
    }

    /// `script` is the body of a function, so it gives a value with `return`. A promise is awaited.
    pub async fn eval(&self, script: &str) -> Value {
        self.send("/execute/sync", json!({ "script": script, "args": [] })).await
    }

    /// Waits for the element to exist.
    pub async fn click(&self, css: &str) {
        self.send(&format!("{}/click", self.element(css).await), json!({})).await;
    }

    /// Waits for the element to exist, and adds to whatever it holds.
    pub async fn type_into(&self, css: &str, text: &str) {
        self.send(&format!("{}/value", self.element(css).await), json!({ "text": text })).await;
    }

    /// Types into whatever has the focus. WebDriver has its own characters for keys, such as `\u{e004}` for Tab.
    pub async fn press(&self, keys: &str) {
        let strokes =
            keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key })));
        let keyboard = json!({ "type": "key", "id": "keyboard", "actions": Vec::from_iter(strokes) });
        self.send("/actions", json!({ "actions": [keyboard] })).await;
    }

    /// Clicks twice where the element is, as a mouse does. The second click hits whatever is there by then.
    pub async fn double_click(&self, css: &str) {
        let found = self.send("/element", json!({ "using": "css selector", "value": css })).await;
        self.eval(&format!("document.querySelector({}).scrollIntoView({{ block: 'center' }})", json!(css))).await;
        let mut steps = vec![json!({ "type": "pointerMove", "origin": found, "x": 0, "y": 0 })];
        for kind in ["pointerDown", "pointerUp", "pointerDown", "pointerUp"] {
            steps.push(json!({ "type": kind, "button": 0 }));
        }
        self.send("/actions", json!({ "actions": [{ "type": "pointer", "id": "mouse", "actions": steps }] })).await;
    }

    /// Sets the size of the page's viewport, in CSS pixels.
    pub async fn resize(&self, width: u32, height: u32) {
        let size = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.devtools("Emulation.setDeviceMetricsOverride", size).await;
    }

    /// `scheme` is `light` or `dark`.
    pub async fn prefer_color_scheme(&self, scheme: &str) {
        let features = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
        self.devtools("Emulation.setEmulatedMedia", features).await;
    }

    /// What axe-core finds on the page that it rates as serious or critical.
    pub async fn accessibility_faults(&self) -> Vec<String> {
        if self.eval("return 'axe' in window").await == false {
            let source = std::fs::read_to_string(AXE).expect("axe-core is not installed: run tests/run");
            self.eval(&source).await;
        }
        let check =
            "return axe.run({ preload: false, resultTypes: ['violations'] }).then(({ violations }) => violations
            .filter(({ impact }) => impact === 'serious' || impact === 'critical')
            .flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}: ${node.failureSummary}`)))";
        serde_json::from_value(self.eval(check).await).unwrap()
    }

    pub async fn devtools(&self, command: &str, parameters: Value) {
        self.send("/goog/cdp/execute", json!({ "cmd": command, "params": parameters })).await;
    }

    /// Saves the window as a PNG.
    pub async fn screenshot(&self, file: &Path) {
        let image = Call::new(&self.client, &self.address, &format!("GET /session{}/screenshot", self.session)).await;
        // The browser has a base64 decoder, which saves a dependency.
        let decode = format!("return Array.from(atob({}), byte => byte.charCodeAt(0))", image.json()["value"]);
        std::fs::write(file, serde_json::from_value::<Vec<u8>>(self.eval(&decode).await).unwrap()).unwrap();
    }

    /// What pages have asked for since this was last called, leaving out `data:` URLs.
    pub async fn requested_urls(&self) -> Vec<String> {
        let events = self.log("performance").await.into_iter().map(|text| text.parse::<Value>().unwrap());
        let requests = events.filter(|event| event["message"]["method"] == "Network.requestWillBeSent");
        let urls = requests.map(|event| event["message"]["params"]["request"]["url"].as_str().unwrap().to_owned());
        urls.filter(|url| !url.starts_with("data:")).collect()
    }

    /// The console's errors since this was last called, such as exceptions and breaches of a page's policy.
    pub async fn errors(&self) -> Vec<String> {
        self.log("browser").await
    }

    async fn log(&self, kind: &str) -> Vec<String> {
        let entries = self.send("/se/log", json!({ "type": kind })).await;
        entries.as_array().unwrap().iter().map(|entry| entry["message"].as_str().unwrap().to_owned()).collect()
    }

    async fn element(&self, css: &str) -> String {
        let found = self.send("/element", json!({ "using": "css selector", "value": css })).await;
        format!("/element/{}", found[ELEMENT_ID].as_str().unwrap())
    }

    async fn send(&self, path: &str, body: Value) -> Value {
        let request = format!("POST /session{}{path}", self.session);
        let reply = Call::new(&self.client, &self.address, &request).body(&body).await;
        assert_eq!(reply.status, 200, "{path} {body}: {}", reply.json()["value"]["message"]);
        reply.json()["value"].take()
    }
}

impl Drop for Browser {
    /// Chromium would outlive its driver, so their whole process group goes.
    fn drop(&mut self) {
        let _ = Command::new("sh").arg("-c").arg(format!("kill -s KILL -- -{}", self.driver.0.id())).status();
    }
}

fn program(names: &[&str]) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut files = names.iter().flat_map(|name| std::env::split_paths(&path).map(move |folder| folder.join(name)));
    files.find(|file| file.exists()).unwrap_or_else(|| panic!("{} is not installed: run tests/run", names[0]))
}
