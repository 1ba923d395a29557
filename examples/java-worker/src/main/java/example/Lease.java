package example;

import io.grpc.*;
import io.grpc.stub.MetadataUtils;
import java.io.IOException;
import java.net.URI;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.TimeUnit;
import skillway.v1.*;

/** Keeps the worker registered. */
final class Lease {
  private final RegisterRequest registration;
  private final List<ManagedChannel> registries = new ArrayList<>();
  private boolean ended;

  Lease(RegisterRequest registration) throws IOException {
    this.registration = registration;
    var metadata = new Metadata();
    if (Main.setting("TOKEN", null) != null) {
      metadata.put(Main.AUTHORIZATION, "Bearer " + Main.setting("TOKEN", null));
    }
    for (String address : Main.setting("REGISTRY", "http://127.0.0.1:7410").split(",")) {
      URI url = Main.url(address.strip());
      var security = url.getScheme().equals("https") ? clientTls() : InsecureChannelCredentials.create();
      var channel = Grpc.newChannelBuilder("dns:///" + url.getAuthority(), security);
      registries.add(channel.intercept(MetadataUtils.newAttachHeadersInterceptor(metadata)).build());
    }
  }

  /** Registers and renews until {@link #end}. Returns false if the first registration is refused. */
  synchronized boolean keep() throws InterruptedException {
    long intervalMs = 0;
    boolean registered = false;
    while (!ended) {
      try {
        if (registered) {
          registry().heartbeat(HeartbeatRequest.newBuilder().setWorkerId(registration.getWorkerId()).build());
        } else {
          intervalMs = registry().register(registration).getHeartbeatIntervalMs();
          registered = true;
        }
        wait(intervalMs);
      } catch (StatusRuntimeException failure) {
        System.err.println("registry: " + failure.getMessage());
        switch (failure.getStatus().getCode()) {
          case NOT_FOUND -> registered = false;
          case UNAVAILABLE, DEADLINE_EXCEEDED -> tryAnother();
          default -> {
            if (intervalMs == 0) {
              return false;
            }
          }
        }
        wait(250);
      }
    }
    return true;
  }

  synchronized void end() {
    ended = true;
    notifyAll();
    try {
      registry().deregister(DeregisterRequest.newBuilder().setWorkerId(registration.getWorkerId()).build());
    } catch (StatusRuntimeException failure) {
      System.err.println("the lease is left to lapse: " + failure.getMessage());
    }
  }

  private RegistryGrpc.RegistryBlockingStub registry() {
    return RegistryGrpc.newBlockingStub(registries.get(0)).withDeadlineAfter(3, TimeUnit.SECONDS);
  }

  private void tryAnother() {
    Collections.rotate(registries, 1);
    // gRPC's own backoff grows to two minutes, which is far longer than a lease.
    registries.get(0).resetConnectBackoff();
  }

  private static ChannelCredentials clientTls() throws IOException {
    var tls = TlsChannelCredentials.newBuilder();
    if (Main.file("TLS_CA") != null) {
      tls.trustManager(Main.file("TLS_CA"));
    }
    if (Main.file("TLS_CERT") != null) {
      tls.keyManager(Main.file("TLS_CERT"), Main.file("TLS_KEY"));
    }
    return tls.build();
  }
}
