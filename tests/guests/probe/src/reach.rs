//! Tries files and hosts, as a tool's arguments say.

use serde_json::Value;
use wasip2::filesystem::preopens::get_directories;
use wasip2::filesystem::types::{Descriptor, DescriptorFlags, ErrorCode, OpenFlags, PathFlags};
use wasip2::http::outgoing_handler;
use wasip2::http::types::{Fields, OutgoingRequest, Scheme};

/// `steps` are words such as `read a` or `rename a b`. Gives what came of each, up to the first failure.
pub fn reach(arguments: &str) -> String {
    let arguments: Value = serde_json::from_str(arguments).unwrap();
    let mut folder = get_directories().into_iter().next().map(|(folder, _)| folder);
    let mut said = Vec::new();
    for step in arguments["steps"].as_str().unwrap_or("get localhost:9").split("; ") {
        let words: Vec<&str> = step.split(' ').collect();
        let done = match (&words[..], &mut folder) {
            (["get", host], _) => get(host),
            (["env"], _) => Ok(format!("{:?}", wasip2::cli::environment::get_environment())),
            (["nap"], _) => {
                wasip2::clocks::monotonic_clock::subscribe_duration(1_000_000).block();
                Ok("woke".into())
            }
            (_, None) => Err("no folder".into()),
            (words, Some(folder)) => touch(folder, words).map_err(|error| error.name().to_owned()),
        };
        let failed = done.is_err();
        said.push(done.unwrap_or_else(|error| error));
        if failed {
            break;
        }
    }
    said.join("; ")
}

fn touch(folder: &mut Descriptor, words: &[&str]) -> Result<String, ErrorCode> {
    let open = |path, open, flags| folder.open_at(PathFlags::SYMLINK_FOLLOW, path, open, flags);
    match *words {
        ["read", path] => {
            let (bytes, _) = open(path, OpenFlags::empty(), DescriptorFlags::READ)?.read(100, 0)?;
            return Ok(String::from_utf8(bytes).unwrap());
        }
        ["list"] => {
            let entries = folder.read_directory()?;
            let mut names: Vec<String> =
                std::iter::from_fn(|| Some(entries.read_directory_entry().ok()??.name)).collect();
            names.sort();
            return Ok(names.join(" "));
        }
        ["write", path] => {
            _ = open(path, OpenFlags::CREATE, DescriptorFlags::WRITE)?.write(b"written", 0)?
        }
        ["truncate", path] => drop(open(path, OpenFlags::TRUNCATE, DescriptorFlags::READ)?),
        ["enter", path] => *folder = open(path, OpenFlags::DIRECTORY, DescriptorFlags::READ)?,
        ["stat", path] => _ = folder.stat_at(PathFlags::SYMLINK_FOLLOW, path)?,
        ["remove", path] => folder.unlink_file_at(path)?,
        ["mkdir", path] => folder.create_directory_at(path)?,
        ["rename", from, to] => folder.rename_at(from, folder, to)?,
        ["link", from, to] => folder.link_at(PathFlags::empty(), from, folder, to)?,
        ["symlink", from, to] => folder.symlink_at(from, to)?,
        _ => panic!("{words:?}"),
    }
    Ok("done".into())
}

/// Follows redirects, as a guest's HTTP library would.
fn get(host: &str) -> Result<String, String> {
    let request = OutgoingRequest::new(Fields::new());
    request
        .set_scheme(Some(&Scheme::Http))
        .and(request.set_authority(Some(host)))
        .and(request.set_path_with_query(Some("/")))
        .unwrap();
    let pending = outgoing_handler::handle(request, None).map_err(|error| error.to_string())?;
    pending.subscribe().block();
    let response = pending.get().unwrap().unwrap().map_err(|error| error.to_string())?;
    match response.headers().get("location").pop() {
        Some(url) => get(String::from_utf8(url).unwrap().split('/').nth(2).unwrap()),
        None => Ok(response.status().to_string()),
    }
}
