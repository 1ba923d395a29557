//! The two RPCs that carry many calls.

use skillway_proto::{MeshError, v1};

use super::{Down, Protocol, Up};

/// `Router.InvokeStream`.
pub enum Invoke {}

/// `Worker.ExecuteStream`.
pub enum Execute {}

/// Both RPCs spell the caller's frames alike, in messages of their own.
macro_rules! caller_frames {
    ($request:ident, $module:ident) => {
        fn request(id: u64, frame: Up<Self::Call>) -> v1::$request {
            let frame = match frame {
                Up::Call(call) => v1::$module::Frame::Call(call),
                Up::Part(text) => v1::$module::Frame::ArgumentsPart(text),
                Up::Cancel => v1::$module::Frame::Cancel(v1::Cancel {}),
            };
            v1::$request { id, frame: Some(frame) }
        }

        fn read_request(request: v1::$request) -> Option<(u64, Up<Self::Call>)> {
            let frame = match request.frame? {
                v1::$module::Frame::Call(call) => Up::Call(call),
                v1::$module::Frame::ArgumentsPart(text) => Up::Part(text),
                v1::$module::Frame::Cancel(_) => Up::Cancel,
            };
            Some((request.id, frame))
        }

        fn arguments(call: &mut Self::Call) -> &mut String {
            &mut call.arguments_json
        }
    };
}

impl Protocol for Invoke {
    type Call = v1::InvokeRequest;
    type Reply = Result<v1::InvokeResponse, MeshError>;
    type Request = v1::InvokeStreamRequest;
    type Response = v1::InvokeStreamResponse;

    caller_frames!(InvokeStreamRequest, invoke_stream_request);

    fn response(id: u64, frame: Down<Self::Reply>) -> Self::Response {
        use v1::invoke_stream_response::Frame;
        let frame = match frame {
            Down::Reply(Ok(result)) => Frame::Result(result),
            Down::Reply(Err(error)) => Frame::Error(error.into()),
            Down::Part(text) => Frame::OutputPart(text),
            Down::Progress(progress) => Frame::Progress(progress),
            Down::Draining => Frame::Draining(v1::Draining {}),
        };
        v1::InvokeStreamResponse { id, frame: Some(frame) }
    }

    fn read_response(response: Self::Response) -> Option<(u64, Down<Self::Reply>)> {
        use v1::invoke_stream_response::Frame;
        let frame = match response.frame? {
            Frame::Result(result) => Down::Reply(Ok(result)),
            Frame::Error(error) => Down::Reply(Err(error.into())),
            Frame::OutputPart(text) => Down::Part(text),
            Frame::Progress(progress) => Down::Progress(progress),
            Frame::Draining(_) => Down::Draining,
        };
        Some((response.id, frame))
    }

    fn output(reply: &mut Self::Reply) -> Option<&mut String> {
        reply.as_mut().ok().map(|result| &mut result.output_json)
    }

    fn refusal(error: MeshError) -> Self::Reply {
        Err(error)
    }
}

impl Protocol for Execute {
    type Call = v1::ExecuteRequest;
    type Reply = v1::ExecuteResponse;
    type Request = v1::ExecuteStreamRequest;
    type Response = v1::ExecuteStreamResponse;

    caller_frames!(ExecuteStreamRequest, execute_stream_request);

    fn response(id: u64, frame: Down<Self::Reply>) -> Self::Response {
        use v1::execute_stream_response::Frame;
        let frame = match frame {
            Down::Reply(result) => Frame::Result(result),
            Down::Part(text) => Frame::OutputPart(text),
            Down::Progress(progress) => Frame::Progress(progress),
            Down::Draining => Frame::Draining(v1::Draining {}),
        };
        v1::ExecuteStreamResponse { id, frame: Some(frame) }
    }

    fn read_response(response: Self::Response) -> Option<(u64, Down<Self::Reply>)> {
        use v1::execute_stream_response::Frame;
        let frame = match response.frame? {
            Frame::Result(result) => Down::Reply(result),
            Frame::OutputPart(text) => Down::Part(text),
            Frame::Progress(progress) => Down::Progress(progress),
            Frame::Draining(_) => Down::Draining,
        };
        Some((response.id, frame))
    }

    fn output(reply: &mut Self::Reply) -> Option<&mut String> {
        match &mut reply.outcome {
            Some(v1::execute_response::Outcome::OutputJson(text)) => Some(text),
            _ => None,
        }
    }

    fn refusal(error: MeshError) -> Self::Reply {
        let outcome = v1::execute_response::Outcome::NotStarted(v1::NotStarted { message: error.message.clone() });
        v1::ExecuteResponse { outcome: Some(outcome), ..Default::default() }
    }
}
