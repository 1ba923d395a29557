package example;

import static java.util.Map.entry;

import com.google.gson.Gson;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.math.BigInteger;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import skillway.v1.*;

/** The skills that `skillway test --conformance` calls. Put your own here. */
final class Skills {
  interface Handler {
    ExecuteResponse.Builder handle(ExecuteRequest request) throws Exception;
  }

  record Skill(String contract, Handler handler, AtomicInteger running) {}

  private static final Gson GSON = new Gson();
  private static final Map<String, String> STATES = new ConcurrentHashMap<>();

  static Map<String, Skill> all() {
    String successor =
        """
        {"description": "Gives the id after this one.", "cache": {"class": "pure"},
         "input_schema": {"type": "object", "required": ["id"], "properties": {"id": {"type": "integer"}}}}
        """;
    return Map.ofEntries(
        skill("echo", "{}", request -> ExecuteResponse.newBuilder().setOutputJson(request.getArgumentsJson())),
        skill("successor", successor, Skills::successor),
        skill("whoami", "{}", request -> whoami(request.getContext())),
        skill("fail", "{}", Skills::fail),
        skill("report", "{}", request -> report()),
        skill("wait", "{}", Skills::waitFor),
        skill("state", "{}", request -> output(STATES.getOrDefault(argument(request, "tag").getAsString(), "unknown"))));
  }

  private static Map.Entry<String, Skill> skill(String name, String moreFields, Handler handler) {
    JsonObject contract = JsonParser.parseString(moreFields).getAsJsonObject();
    contract.addProperty("name", name);
    contract.add("side_effects", GSON.toJsonTree(List.of("read:orders")));
    return entry(name, new Skill(contract.toString(), handler, new AtomicInteger()));
  }

  private static JsonElement argument(ExecuteRequest request, String name) {
    return JsonParser.parseString(request.getArgumentsJson()).getAsJsonObject().get(name);
  }

  private static ExecuteResponse.Builder output(Object result) {
    return ExecuteResponse.newBuilder().setOutputJson(GSON.toJson(result));
  }

  private static ExecuteResponse.Builder successor(ExecuteRequest request) {
    return output(Map.of("id", argument(request, "id").getAsBigInteger().add(BigInteger.ONE)));
  }

  private static ExecuteResponse.Builder whoami(CallContext context) {
    return output(
        Map.ofEntries(
            entry("run_id", context.getRunId()),
            entry("principal", context.getPrincipal()),
            entry("user", context.getUser()),
            entry("user_verified", context.getUserVerified()),
            entry("conversation", context.getConversation()),
            entry("idempotency_key", context.getIdempotencyKey()),
            entry("traceparent", context.getTraceparent()),
            entry("tracestate", context.getTracestate()),
            entry("credentials", context.getCredentialsMap()),
            entry("dependency_results", context.getDependencyResultsMap()),
            entry("attempt", context.getAttempt())));
  }

  private static ExecuteResponse.Builder fail(ExecuteRequest request) {
    return switch (argument(request, "kind").getAsString()) {
      case "error" -> {
        var response = WorkerService.failure(FailureKind.FAILURE_KIND_SKILL_ERROR, "order not found");
        response.getFailureBuilder().setCode("no_order").setFallbackMessage("No such order.");
        yield response;
      }
      case "retryable" -> WorkerService.failure(FailureKind.FAILURE_KIND_RETRYABLE, "try again");
      default -> throw new IllegalStateException("a secret");
    };
  }

  private static ExecuteResponse.Builder report() {
    return output(null)
        .addAllStateEvents(List.of("fetch", "done"))
        .addSideEffects("read:orders")
        .putMetrics("rows", 2.5)
        .setTokenUse(TokenUse.newBuilder().setInput(3).setOutput(4));
  }

  private static ExecuteResponse.Builder waitFor(ExecuteRequest request) {
    String tag = argument(request, "tag").getAsString();
    STATES.put(tag, "running");
    try {
      Thread.sleep(argument(request, "ms").getAsLong());
      STATES.put(tag, "finished");
    } catch (InterruptedException stopped) {
      STATES.put(tag, "stopped");
    }
    return output(STATES.get(tag));
  }
}
