use std::{error::Error, fs, path::PathBuf};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=skillway");
    let mut files =
        fs::read_dir("skillway/v1")?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<PathBuf>>>()?;
    files.sort();
    // These are logged and printed whole.
    let builder = ["Deprecation", "Fallback", "HealthCounts", "Rollout", "RunGroup", "RunRecord", "GetReviewResponse"]
        .iter()
        .fold(tonic_prost_build::configure(), |builder, name| {
            builder.type_attribute(&format!(".skillway.v1.{name}"), "#[derive(serde::Serialize)]")
        });
    builder.compile_protos(&files, &[PathBuf::from(".")])
}
