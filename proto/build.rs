use std::{error::Error, fs, path::PathBuf};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=skillway");
    let mut files =
        fs::read_dir("skillway/v1")?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<PathBuf>>>()?;
    files.sort();
    tonic_prost_build::configure().compile_protos(&files, &[PathBuf::from(".")])
}
