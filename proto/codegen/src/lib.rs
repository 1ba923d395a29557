//! Generates tonic services from `.proto` files with no `protoc` on the machine.

use std::{env, error::Error, fs, path::Path};

use proc_macro2::TokenStream;

/// Starts a build that generates clients and servers.
pub fn configure() -> Builder {
    Builder { build_server: true, attributes: Vec::new() }
}

/// What to generate.
pub struct Builder {
    build_server: bool,
    attributes: Vec<(String, String)>,
}

impl Builder {
    /// Whether servers are generated beside the clients.
    pub fn build_server(self, build_server: bool) -> Self {
        Self { build_server, ..self }
    }

    /// Puts `attribute` on the message at the protobuf `path`.
    pub fn type_attribute(mut self, path: &str, attribute: &str) -> Self {
        self.attributes.push((path.to_owned(), attribute.to_owned()));
        self
    }

    /// Writes one Rust file for each package, and `descriptors.bin` for reflection, to `OUT_DIR`.
    pub fn compile_protos<P: AsRef<Path>>(self, files: &[P], includes: &[P]) -> Result<(), Box<dyn Error>> {
        let mut compiler = protox::Compiler::new(includes)?;
        compiler.include_source_info(true).include_imports(true).open_files(files)?;
        fs::write(Path::new(&env::var("OUT_DIR")?).join("descriptors.bin"), compiler.encode_file_descriptor_set())?;
        let mut config = prost_build::Config::new();
        for (path, attribute) in &self.attributes {
            config.type_attribute(path, attribute);
        }
        config.service_generator(Box::new(self)).compile_fds(compiler.file_descriptor_set())?;
        Ok(())
    }
}

impl prost_build::ServiceGenerator for Builder {
    fn generate(&mut self, service: prost_build::Service, code: &mut String) {
        let service = Service { methods: service.methods.iter().cloned().map(Method).collect(), service };
        let mut generator = tonic_build::CodeGenBuilder::new();
        generator.emit_package(true).build_transport(false);
        code.push_str(&generator.generate_client(&service, "super").to_string());
        if self.build_server {
            code.push_str(&generator.generate_server(&service, "super").to_string());
        }
    }
}

struct Service {
    service: prost_build::Service,
    methods: Vec<Method>,
}

impl tonic_build::Service for Service {
    type Comment = String;
    type Method = Method;

    fn name(&self) -> &str {
        &self.service.name
    }
    fn package(&self) -> &str {
        &self.service.package
    }
    fn identifier(&self) -> &str {
        &self.service.proto_name
    }
    fn methods(&self) -> &[Method] {
        &self.methods
    }
    fn comment(&self) -> &[String] {
        &self.service.comments.leading
    }
}

struct Method(prost_build::Method);

impl tonic_build::Method for Method {
    type Comment = String;

    fn name(&self) -> &str {
        &self.0.name
    }
    fn identifier(&self) -> &str {
        &self.0.proto_name
    }
    fn codec_path(&self) -> &str {
        "tonic_prost::ProstCodec"
    }
    fn client_streaming(&self) -> bool {
        self.0.client_streaming
    }
    fn server_streaming(&self) -> bool {
        self.0.server_streaming
    }
    fn comment(&self) -> &[String] {
        &self.0.comments.leading
    }
    fn request_response_name(&self, proto_path: &str, _well_known_types: bool) -> (TokenStream, TokenStream) {
        let path = |name: &str| format!("{proto_path}::{name}").parse().expect("prost names are Rust paths");
        (path(&self.0.input_type), path(&self.0.output_type))
    }
}
