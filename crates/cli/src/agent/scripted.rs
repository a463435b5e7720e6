//! A scripted mock model server on the loopback interface. Public for the live tests.

use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde_json::Value;
use spine_core::scripted::{Request, Step};
use spine_core::tools::launch::{self, LaunchConfig, ScriptedModelConfig};
use spine_system::process;
use tiny_http::{Header, Response, Server};

use super::{AgentTask, OneShotRunner, settings};

/// A mock model API server that runs until it is dropped.
pub struct MockModel {
    server: Arc<Server>,
    url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl MockModel {
    /// Starts the server, which calls `script` for each request. If `script` returns `None`, the
    /// request gets no response.
    pub fn serve(script: impl FnMut(&Request) -> Option<Step> + Send + 'static) -> Result<Self> {
        Self::start(script, false)
    }

    /// Like [`Self::serve`], but reports the usage limit if `script` returns `None`.
    pub fn serve_until_limit(
        script: impl FnMut(&Request) -> Option<Step> + Send + 'static,
    ) -> Result<Self> {
        Self::start(script, true)
    }

    fn start(
        mut script: impl FnMut(&Request) -> Option<Step> + Send + 'static,
        has_limit: bool,
    ) -> Result<Self> {
        let server = Server::http("127.0.0.1:0");
        let server =
            Arc::new(server.map_err(|error| anyhow!("cannot listen on loopback: {error}"))?);
        let url = format!("http://{}", server.server_addr());
        let model = Self { server: server.clone(), url, requests: Arc::default() };
        let requests = model.requests.clone();
        std::thread::spawn(move || {
            let mut pending_requests = Vec::new();
            for (request_index, mut http_request) in server.incoming_requests().enumerate() {
                // A failed write means that the tool has exited, which its launcher reports.
                let Some(request) = read_request(&mut http_request) else {
                    let _ = http_request.respond(Response::empty(404));
                    continue;
                };
                requests.lock().unwrap_or_else(PoisonError::into_inner).push(request.clone());
                match script(&request) {
                    Some(step) => {
                        drop(http_request.respond(build_response(&request, request_index, &step)))
                    }
                    None if has_limit => drop(http_request.respond(build_limit_response(&request))),
                    None => pending_requests.push(http_request),
                }
            }
        });
        Ok(model)
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Returns all requests received so far, in order.
    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Configures a tool to use this server by editing the settings in `home`, which must be a
    /// temporary directory. Returns the environment variables to start the tool with.
    pub fn connect(
        &self,
        config: &ScriptedModelConfig,
        home: &Path,
    ) -> Result<Vec<(&'static str, String)>> {
        let values = [("url", Some(self.url()))];
        for (file, template) in config.settings {
            let overrides =
                launch::fill_template(template, &values).context("a placeholder has no value")?;
            settings::merge_settings(&home.join(file), overrides.parse()?)?;
        }
        Ok(launch::expand_variables(config.variables, &values))
    }
}

impl Drop for MockModel {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn read_request(http_request: &mut tiny_http::Request) -> Option<Request> {
    // A request that uses this server as a proxy has an absolute URL, and is refused.
    if !http_request.url().starts_with('/') {
        return None;
    }
    let mut body = Vec::new();
    http_request.as_reader().read_to_end(&mut body).ok()?;
    Request::parse(http_request.url(), &body)
}

fn build_response(
    request: &Request,
    request_index: usize,
    step: &Step,
) -> Response<impl std::io::Read + use<>> {
    let response = request.build_response(request_index, step);
    let header = Header::from_bytes("content-type", response.content_type)
        .expect("the content type is ASCII");
    Response::from_string(response.body).with_header(header)
}

fn build_limit_response(request: &Request) -> Response<impl std::io::Read + use<>> {
    // The last two headers shorten or disable the retries of the providers' SDKs.
    let headers = [
        ("content-type", "application/json"),
        ("retry-after-ms", "1"),
        ("x-should-retry", "false"),
    ];
    let response = Response::from_string(request.get_limit_error()).with_status_code(429);
    headers.into_iter().fold(response, |response, (name, value)| {
        response.with_header(Header::from_bytes(name, value).expect("the header is ASCII"))
    })
}

/// Merges `overrides` into the settings `file`, which must be in a temporary home directory.
pub fn merge_settings(file: &Path, overrides: Value) -> Result<()> {
    settings::merge_settings(file, overrides)
}

/// Runs `command` as the launcher does. Returns its exit code (`None` if it was killed) and its
/// output.
pub fn run_tool(command: &mut Command, timeout: Duration) -> Result<(Option<i32>, String)> {
    let process_output = process::run(command, b"", timeout)?;
    Ok((process_output.code(), process_output.combined_output()))
}

/// Runs the launcher's one-shot query with the prepared `command`, and parses the JSON response.
pub fn run_query(
    command: Command,
    launch: &'static LaunchConfig,
    home: &Path,
    prompt: &str,
    schema: &Value,
) -> Result<Value> {
    let timeout = Duration::from_secs(300);
    let task = AgentTask { prompt, model: None, schema: Some(schema), timeout };
    let runner = OneShotRunner { tool_name: "the tool", launch, home: home.to_owned() };
    let template = launch.query.as_ref().context("the tool has no query template")?;
    runner.run(command, template, task, &[])?.parse_json()
}
