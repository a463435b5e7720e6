#!/usr/bin/env node
// Runs the native program. Starting Node takes far longer than a whole hook call, so the first run
// replaces this package's command with that program. If it cannot, `spine init` creates a symlink
// through which hooks bypass this file.
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");

const platform = `spine-agents-${process.platform}-${process.arch}`;
const isWindows = process.platform === "win32";

function resolveNativeProgram() {
  try {
    return require.resolve(`${platform}/${isWindows ? "spine.exe" : "spine"}`);
  } catch {
    console.error(`error: the package ${platform} is not installed, or there is none for this system`);
    console.error("hint: install again with optional dependencies, or build Spine from source");
    return process.exit(127);
  }
}

/** Returns the file that the package manager installed as the command, and rewrites at an upgrade. */
function findCommandFile() {
  const entryPath = process.argv[1];
  if (fs.lstatSync(entryPath).isSymbolicLink()) return __filename;
  // pnpm creates no symlink. It writes a script that passes this file to Node.
  const directories = (process.env.PATH ?? "").split(path.delimiter);
  return directories.map((directory) => path.resolve(directory, "spine")).find((script) => {
    const relativePath = path.relative(path.dirname(script), entryPath);
    if (!relativePath.includes("spine-agents/") || !fs.existsSync(script)) return false;
    // A wrapper that the user wrote names this file too, but does not compute a `basedir`.
    const text = fs.readFileSync(script);
    return text.includes("\nbasedir=") && text.includes(relativePath);
  });
}

/** @param {string} program */
function replaceCommand(program) {
  let tempFile;
  try {
    const file = findCommandFile();
    if (!file) return;
    tempFile = `${file}.${process.pid}`;
    fs.copyFileSync(program, tempFile, fs.constants.COPYFILE_FICLONE);
    fs.renameSync(tempFile, file);
  } catch {
    // The directory is not writable. This launcher still works.
    if (tempFile) fs.rmSync(tempFile, { force: true });
  }
}

const program = resolveNativeProgram();
if (!isWindows) replaceCommand(program);
process.exit(spawnSync(program, process.argv.slice(2), { stdio: "inherit" }).status ?? 1);
