package example;

import io.grpc.*;
import io.grpc.netty.shaded.io.grpc.netty.NettyServerBuilder;
import java.io.File;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.util.HexFormat;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.TimeUnit;
import skillway.v1.RegisterRequest;
import skillway.v1.SkillOffer;

/** A worker with no SDK: it listens, registers, and drains on SIGTERM. */
public final class Main {
  static final Metadata.Key<String> AUTHORIZATION = Metadata.Key.of("authorization", Metadata.ASCII_STRING_MARSHALLER);

  public static void main(String[] arguments) throws Exception {
    Map<String, Skills.Skill> skills = Skills.all();
    String callToken = UUID.randomUUID().toString();
    URI listen = url(setting("LISTEN", "127.0.0.1:0"));
    var socket = new InetSocketAddress(listen.getHost(), listen.getPort());
    boolean tls = file("TLS_CERT") != null;
    if (!socket.getAddress().isLoopbackAddress() && (!tls || setting("TOKEN", null) == null)) {
      throw new IllegalArgumentException("beyond loopback, a worker needs SKILLWAY_TOKEN and SKILLWAY_TLS_CERT");
    }
    System.out.println("starting");
    Server server =
        NettyServerBuilder.forAddress(socket, tls ? serverTls() : InsecureServerCredentials.create())
            .maxInboundMessageSize(65 << 20)
            .addService(new WorkerService(skills))
            .intercept(WorkerService.onlyRouters(callToken))
            .build()
            .start();

    String address = (tls ? "https://" : "http://") + listen.getHost() + ":" + server.getPort();
    var registration =
        RegisterRequest.newBuilder()
            .setWorkerId(UUID.randomUUID().toString())
            .setAddress(setting("ADVERTISE", address))
            .setCallToken(callToken);
    String buildId = buildId();
    for (Skills.Skill skill : skills.values()) {
      registration.addSkills(SkillOffer.newBuilder().setContractJson(skill.contract()).setBuildId(buildId));
    }
    var lease = new Lease(registration.build());
    Runtime.getRuntime().addShutdownHook(new Thread(() -> drain(lease, server)));
    if (!lease.keep()) {
      System.exit(1);
    }
  }

  private static void drain(Lease lease, Server server) {
    try {
      lease.end();
      // Routers that have yet to hear the news may still send calls.
      Thread.sleep(100);
      server.shutdown().awaitTermination(60, TimeUnit.SECONDS);
      System.out.println("stopped");
    } catch (InterruptedException interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  /** A digest of the jar, which changes when the code does. */
  private static String buildId() throws Exception {
    Path jar = Path.of(Main.class.getProtectionDomain().getCodeSource().getLocation().toURI());
    return HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(Files.readAllBytes(jar)), 0, 8);
  }

  private static ServerCredentials serverTls() throws IOException {
    var tls = TlsServerCredentials.newBuilder().keyManager(file("TLS_CERT"), file("TLS_KEY"));
    if (Boolean.parseBoolean(setting("TLS_MUTUAL", "false"))) {
      tls.trustManager(file("TLS_CA")).clientAuth(TlsServerCredentials.ClientAuth.REQUIRE);
    }
    return tls.build();
  }

  static String setting(String name, String otherwise) {
    String value = System.getenv("SKILLWAY_" + name);
    return value == null || value.isBlank() ? otherwise : value.strip();
  }

  static File file(String name) {
    return setting(name, null) == null ? null : new File(setting(name, null));
  }

  static URI url(String address) {
    return URI.create(address.contains("://") ? address : "http://" + address);
  }
}
