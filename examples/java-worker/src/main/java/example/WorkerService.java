package example;

import io.grpc.*;
import io.grpc.stub.StreamObserver;
import java.security.MessageDigest;
import java.util.Map;
import java.util.concurrent.*;
import skillway.v1.*;

/** Unary Execute, the one method that a worker must have. */
final class WorkerService extends WorkerGrpc.WorkerImplBase {
  private final Map<String, Skills.Skill> skills;
  private final ExecutorService threads = Executors.newCachedThreadPool();

  WorkerService(Map<String, Skills.Skill> skills) {
    this.skills = skills;
  }

  static ServerInterceptor onlyRouters(String callToken) {
    byte[] expected = ("Bearer " + callToken).getBytes();
    return new ServerInterceptor() {
      @Override
      public <Q, A> ServerCall.Listener<Q> interceptCall(
          ServerCall<Q, A> call, Metadata metadata, ServerCallHandler<Q, A> next) {
        if (MessageDigest.isEqual(expected, String.valueOf(metadata.get(Main.AUTHORIZATION)).getBytes())) {
          return next.startCall(call, metadata);
        }
        call.close(Status.UNAUTHENTICATED.withDescription("a worker takes calls only from routers"), new Metadata());
        return new ServerCall.Listener<>() {};
      }
    };
  }

  @Override
  public void execute(ExecuteRequest request, StreamObserver<ExecuteResponse> reply) {
    reply.onNext(admit(request).build());
    reply.onCompleted();
  }

  private ExecuteResponse.Builder admit(ExecuteRequest request) {
    Skills.Skill skill = skills.get(request.getSkill());
    if (skill == null) {
      return notStarted("the worker does not have this skill");
    }
    try {
      boolean full = skill.running().incrementAndGet() > request.getMaxConcurrency() && request.getMaxConcurrency() > 0;
      return full ? notStarted("the skill is at its max_concurrency") : run(skill, request);
    } finally {
      skill.running().decrementAndGet();
    }
  }

  private ExecuteResponse.Builder run(Skills.Skill skill, ExecuteRequest request) {
    Future<ExecuteResponse.Builder> running = threads.submit(() -> skill.handler().handle(request));
    Context.current().addListener(cancelled -> running.cancel(true), Runnable::run);
    try {
      return running.get(request.getContext().getTimeoutMs(), TimeUnit.MILLISECONDS);
    } catch (ExecutionException crash) {
      crash.getCause().printStackTrace();
      return failure(FailureKind.FAILURE_KIND_CRASH, crash.getCause().toString());
    } catch (TimeoutException | CancellationException | InterruptedException stopped) {
      running.cancel(true);
      return failure(FailureKind.FAILURE_KIND_TIMEOUT, "stopped at its deadline");
    }
  }

  static ExecuteResponse.Builder failure(FailureKind kind, String message) {
    return ExecuteResponse.newBuilder().setFailure(Failure.newBuilder().setKind(kind).setMessage(message));
  }

  private static ExecuteResponse.Builder notStarted(String message) {
    return ExecuteResponse.newBuilder().setNotStarted(NotStarted.newBuilder().setMessage(message));
  }
}
