//! Random file operations by an agent and the user, interleaved.

use fastrand::Rng;

use super::*;

const SEED_COUNT: u64 = 12;
const STEP_COUNT: usize = 10;

/// Returns a script that changes one random path under `directory`, whatever is there now.
fn generate_operation(rng: &mut Rng, directory: &str) -> String {
    let mut pick_path = || {
        format!("{directory}/{}", rng.choice(["a", "b", "a/c", "a/c/d", "data/e", ".env"]).unwrap())
    };
    let (path, other_path) = (pick_path(), pick_path());
    let operation = match rng.u8(..8) {
        0 | 1 => format!("mkdir -p $(dirname {path}) && echo {} > {path}", rng.u8(..3)),
        2 => format!("echo {} >> {path}", rng.u32(..)),
        3 => format!("rm -rf {path}"),
        4 => format!("mv -T {path} {other_path}"),
        5 => format!("chmod {} {path}", rng.choice(["700", "755"]).unwrap()),
        6 => format!("ln -sfT missing {path}"),
        _ => format!("mkdir -p {path}"),
    };
    format!("{{ {operation}; }} 2> /dev/null || true")
}

#[test]
fn undo_and_redo_are_exact_and_keep_user_changes() {
    for seed in 0..SEED_COUNT {
        let (mut rng, project) = (Rng::with_seed(seed), create_project());
        let mut generate_script = |directory| {
            Vec::from_iter((0..rng.u8(1..4)).map(|_| generate_operation(&mut rng, directory)))
                .join("\n")
        };
        run_script(&project, "mkdir agent user");
        run_script(&project, &generate_script("agent"));
        project.commit("random");
        run_script(&project, &generate_script("agent"));
        let is_agent_path = |path: &PathBuf| path.starts_with(project.path("agent"));

        let (agent, mut trees) = (Agent::new(&project, "a"), Vec::new());
        for turn_index in 0..2 {
            trees.push(read_tree(&project));
            agent.send_prompt("Change files.");
            agent.write_file(&format!("agent/turn{turn_index}"), "written");
            for _ in 0..STEP_COUNT / 2 {
                let script = generate_script("agent");
                agent.run_call("Bash", json!({ "command": "./script" }), || {
                    _ = run_script(&project, &script)
                });
                run_script(&project, &generate_script("user"));
            }
            agent.end_turn();
        }
        let final_tree = read_tree(&project);
        for mut expected in trees.into_iter().rev() {
            expected.retain(|path, _| is_agent_path(path));
            expected
                .extend(final_tree.clone().into_iter().filter(|(path, _)| !is_agent_path(path)));
            let output = run_undo(&project);
            assert_tree(&project, &expected, &format!("seed {seed}: {output}"));
        }
        let outputs =
            [(); 2].map(|()| project.run_spine(["redo", "--yes"]).assert_success().to_string());
        assert_tree(&project, &final_tree, &format!("seed {seed}: {outputs:?}"));
    }
}

#[test]
fn undo_keeps_user_lines_in_shared_file() {
    for seed in 0..SEED_COUNT {
        let (mut rng, project) = (Rng::with_seed(seed), create_project());
        let mut lines: Vec<_> =
            (0..2 * STEP_COUNT).map(|index| format!("line {index}\n")).collect();
        let mut expected_lines = lines.clone();
        project.write("shared", lines.concat());
        let (agent, mut line_indices) =
            (Agent::new(&project, "a"), Vec::from_iter((0..lines.len()).step_by(2)));
        rng.shuffle(&mut line_indices);
        for (step, index) in line_indices.into_iter().enumerate() {
            if step == 0 || rng.bool() {
                lines[index] = format!("agent {step}\n");
                agent.write_file("shared", &lines.concat());
            } else {
                lines[index] = format!("user {step}\n");
                expected_lines[index] = lines[index].clone();
                project.write("shared", lines.concat());
            }
        }
        run_undo(&project);
        assert_eq!(project.read("shared"), expected_lines.concat(), "seed {seed}");
        project.run_spine(["redo", "--yes"]).assert_success();
        assert_eq!(project.read("shared"), lines.concat(), "seed {seed}");
    }
}
