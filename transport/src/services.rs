use std::{
    convert::Infallible,
    sync::Arc,
    task::{Context, Poll},
};

use futures_util::future::BoxFuture;
use http::{Request, Response};
use hyper::body::Incoming;
use skillway_proto::{MeshError, Reason};
use tonic::{Code, Status, body::Body, server::NamedService, service::Routes};
use tonic_health::server::{HealthReporter, health_reporter};
use tower::Service;

type Answer = BoxFuture<'static, Result<Response<Body>, Infallible>>;

/// A generated tonic server.
pub trait GrpcService:
    Service<Request<Body>, Response = Response<Body>, Error = Infallible, Future = Answer>
    + NamedService
    + Clone
    + Send
    + Sync
    + 'static
{
}

impl<S> GrpcService for S where
    S: Service<Request<Body>, Response = Response<Body>, Error = Infallible, Future = Answer>
        + NamedService
        + Clone
        + Send
        + Sync
        + 'static
{
}

/// A server's gRPC services: the main one, reached without a routing table, then health, reflection and any others.
#[derive(Clone)]
pub struct Services<S> {
    main: S,
    rest: Arc<Rest>,
}

#[derive(Clone)]
struct Rest {
    routes: Routes,
    names: Vec<&'static str>,
    too_large: String,
}

impl<S: GrpcService> Services<S> {
    /// `too_large` is the message for a request past the size that a service was set to decode. The reporter sets what
    /// the health service answers, which starts as serving.
    pub fn new(main: S, too_large: String) -> (Self, HealthReporter) {
        let (reporter, health) = health_reporter();
        let rest = Rest { routes: Routes::new(health), names: vec![S::NAME, "grpc.health.v1.Health"], too_large };
        (Self { main, rest: Arc::new(rest) }, reporter)
    }

    /// Adds a service.
    pub fn and<T: GrpcService>(mut self, service: T) -> Self {
        let rest = Arc::make_mut(&mut self.rest);
        rest.routes = std::mem::take(&mut rest.routes).add_service(service);
        rest.names.push(T::NAME);
        self
    }

    /// Describes the services added so far through both versions of the reflection API.
    pub fn reflected(self) -> Self {
        let builder = || {
            let described = tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(skillway_proto::DESCRIPTORS)
                .register_encoded_file_descriptor_set(skillway_proto::ERROR_DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET);
            self.rest.names.iter().fold(described, |builder, name| builder.with_service_name(*name))
        };
        let v1 = builder().build_v1().expect("the descriptors are generated");
        let v1alpha = builder().build_v1alpha().expect("the descriptors are generated");
        self.and(v1).and(v1alpha)
    }

    /// The same services around another instance of the main one, for another core.
    pub fn with_main(&self, main: S) -> Self {
        Self { main, rest: Arc::new(Rest::clone(&self.rest)) }
    }
}

impl<S: GrpcService> Service<Request<Incoming>> for Services<S> {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = Answer;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Incoming>) -> Answer {
        let request = request.map(Body::new);
        let is_main = request.uri().path().get(1..).is_some_and(|path| path.starts_with(S::NAME));
        let answer = if is_main { self.main.call(request) } else { Box::pin(self.rest.routes.clone().call(request)) };
        let rest = self.rest.clone();
        Box::pin(async move {
            let response = answer.await?;
            // tonic answers OUT_OF_RANGE to a message that is too large, and nothing of ours uses that code.
            if response.extensions().get::<Status>().is_some_and(|status| status.code() == Code::OutOfRange) {
                return Ok(Status::from(MeshError::new(Reason::TooLarge, &rest.too_large)).into_http());
            }
            Ok(response)
        })
    }
}
