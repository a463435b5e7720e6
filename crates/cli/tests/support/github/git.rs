//! The Git database API, implemented on the bare repository.

use serde_json::{Value, json};

use super::*;

impl ServerState {
    pub(super) fn route_git(&mut self, request: &Request) -> RouteResult {
        let get_field = |name: &str| request.body[name].as_str().unwrap_or_default();
        let build_ref_json =
            |name: &str, sha: &str| json!({ "ref": name, "object": { "sha": sha } });
        match (request.method, &request.path[1..]) {
            ("GET", ["ref", name @ ..]) => {
                let name = format!("refs/{}", decode_percent(&name.join("/")));
                let sha = self
                    .run_git(&["rev-parse", "--verify", &name], "")
                    .map_err(|_| build_not_found())?;
                Ok((200, build_ref_json(&name, &sha)))
            }
            ("GET", ["commits", sha]) => {
                let tree = self.run_git(&["rev-parse", &format!("{sha}^{{tree}}")], "")?;
                Ok((200, json!({ "sha": sha, "tree": { "sha": tree } })))
            }
            ("POST", ["trees"]) => Ok((201, json!({ "sha": self.create_tree(&request.body)? }))),
            ("POST", ["commits"]) => {
                let mut arguments = vec!["commit-tree", get_field("tree")];
                for parent in request.body["parents"].as_array().into_iter().flatten() {
                    arguments.extend(["-p", parent.as_str().unwrap()]);
                }
                Ok((201, json!({ "sha": self.run_git(&arguments, get_field("message"))? })))
            }
            ("POST", ["refs"]) => {
                let create_result =
                    self.run_git(&["update-ref", get_field("ref"), get_field("sha"), ""], "");
                require_condition(create_result.is_ok(), "Reference already exists")?;
                Ok((201, build_ref_json(get_field("ref"), get_field("sha"))))
            }
            ("PATCH", ["refs", name @ ..]) => {
                let name = format!("refs/{}", decode_percent(&name.join("/")));
                let ancestry_result =
                    self.run_git(&["merge-base", "--is-ancestor", &name, get_field("sha")], "");
                require_condition(ancestry_result.is_ok(), "Update is not a fast forward")?;
                self.run_git(&["update-ref", &name, get_field("sha")], "")?;
                Ok((200, build_ref_json(&name, get_field("sha"))))
            }
            _ => Err(build_not_found()),
        }
    }

    fn create_tree(&self, body: &Value) -> Result<String, JsonResponse> {
        self.run_git(&["read-tree", body["base_tree"].as_str().unwrap_or("--empty")], "")?;
        for entry in body["tree"].as_array().into_iter().flatten() {
            let [mode, path, content] =
                ["mode", "path", "content"].map(|name| entry[name].as_str().unwrap_or_default());
            require_condition(entry["type"] == "blob", "tree.type is not valid")?;
            let blob = self.run_git(&["hash-object", "-w", "--stdin"], content)?;
            self.run_git(&["update-index", "--add", "--cacheinfo", mode, &blob, path], "")?;
        }
        self.run_git(&["write-tree"], "")
    }

    pub(super) fn run_git(&self, arguments: &[&str], input: &str) -> Result<String, JsonResponse> {
        let origin = self.origin.as_ref().ok_or_else(build_not_found)?;
        let output = origin.run(origin.build_command("git").args(arguments), input);
        require_condition(output.code == Some(0), &output.stderr)?;
        Ok(output.stdout.trim_end().to_owned())
    }
}
