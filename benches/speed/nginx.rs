//! nginx as the static upstream, and as the bare proxy that the gateway is measured against.

use crate::rig::{Folder, Server, free_port, pinned};

fn start(cores: &str, folder: &Folder, upstreams: &str, location: &str) -> Server {
    let port = free_port();
    let root = folder.path("").display().to_string();
    let temporary =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path {root};")).concat();
    let config = format!(
        "daemon off; master_process off; pid {root}{port}.pid; error_log stderr;
         events {{ worker_connections 4096; }}
         http {{
           access_log off; keepalive_requests 1000000000; sendfile on; open_file_cache max=8; {temporary}
           client_max_body_size 2m; client_body_buffer_size 2m; default_type application/json; root {root};
           {upstreams}
           server {{ listen 127.0.0.1:{port}; location / {{ {location} }} }}
         }}"
    );
    Server::start(
        pinned(cores, "nginx").args(["-e", "stderr", "-c"]).arg(folder.write(&format!("{port}.conf"), config)),
        port,
    )
}

/// Answers every request with `reply`.
pub fn upstream(cores: &str, folder: &Folder, reply: &str) -> Server {
    if reply.len() < 2000 {
        return start(cores, folder, "", &format!("return 200 '{reply}';"));
    }
    folder.write("reply.json", reply);
    // nginx serves a file to GET only, and this turns its refusal of a POST into one.
    start(cores, folder, "", "try_files /reply.json =404; error_page 405 =200 /reply.json;")
}

pub fn proxy(cores: &str, folder: &Folder, upstream: &Server) -> Server {
    let upstreams =
        format!("upstream up {{ server 127.0.0.1:{}; keepalive 128; keepalive_requests 1000000000; }}", upstream.port);
    let location = "proxy_pass http://up; proxy_http_version 1.1; proxy_set_header Connection ''; \
                    proxy_max_temp_file_size 0; proxy_buffer_size 64k; proxy_buffers 8 64k;";
    start(cores, folder, &upstreams, location)
}
