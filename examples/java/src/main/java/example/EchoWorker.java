package example;

import com.google.protobuf.ByteString;
import io.grpc.ManagedChannelBuilder;
import io.grpc.Status;
import io.grpc.StatusException;
import io.grpc.stub.BlockingClientCall;
import java.lang.Thread;
import java.util.concurrent.Executors;
import stepmesh.v1.*;
import stepmesh.v1.Error;

/** Hosts the node "echo", with the least that docs/worker-protocol.md asks of a worker. */
public final class EchoWorker {
  private static final Offer OFFER =
      Offer.newBuilder().addHosted(Hosted.newBuilder().setName("echo")).setSlots(8).build();

  private EchoWorker() {}

  /** The node. Values are JSON text, so a node that looks inside them wants a JSON library. */
  private static Update echo(Task task) {
    ByteString value = task.getArg().isEmpty() ? read(task, "input") : task.getArg();
    if (value.toStringUtf8().equals("\"fail\"")) {
      throw new IllegalArgumentException("asked to fail");
    }
    var write = Write.newBuilder().setChannel("output").setValue(value);
    return Update.newBuilder().addWrites(write).build();
  }

  private static ByteString read(Task task, String channel) {
    return task.getStateList().stream()
        .filter(value -> value.getChannel().equals(channel))
        .findFirst()
        .orElseThrow(() -> new IllegalStateException(channel + " has no value"))
        .getValue();
  }

  private static TaskResult run(Task task) {
    try {
      return TaskResult.newBuilder().setUpdate(echo(task)).build();
    } catch (Throwable thrown) { // A task without a result would hold its slot for ever.
      var error = Error.newBuilder().setMessage(thrown.toString());
      return TaskResult.newBuilder().setFailure(Failure.newBuilder().setError(error)).build();
    }
  }

  /** Runs the tasks of one stream, until it ends. */
  private static void serve(BlockingClientCall<ServeRequest, ServeResponse> stream)
      throws StatusException, InterruptedException {
    var threads = Executors.newFixedThreadPool(OFFER.getSlots());
    try {
      send(stream, ToGateway.newBuilder().setOffer(OFFER));
      for (var response = stream.read(); response != null; response = stream.read()) {
        for (FromGateway message : response.getMessagesList()) {
          if (message.hasTask()) {
            var answer = ToGateway.newBuilder().setHandle(message.getHandle());
            threads.submit(() -> send(stream, answer.setResult(run(message.getTask()))));
          }
        }
      }
    } finally {
      threads.shutdownNow(); // The mesh runs these tasks again.
    }
  }

  /** Sends one message at a time, as gRPC requires. */
  private static synchronized boolean send(
      BlockingClientCall<ServeRequest, ServeResponse> stream, ToGateway.Builder message)
      throws StatusException, InterruptedException {
    return stream.write(ServeRequest.newBuilder().addMessages(message).build());
  }

  public static void main(String[] args) throws StatusException, InterruptedException {
    var env = System.getenv();
    String address = env.getOrDefault("STEPMESH_ADDRESS", "127.0.0.1:7420");
    String[] gateways = env.getOrDefault("STEPMESH_GATEWAY", address).split(",");
    for (int turn = 0; ; turn = (turn + 1) % gateways.length) {
      var channel = ManagedChannelBuilder.forTarget(gateways[turn].strip()).usePlaintext().build();
      var stub = GatewayServiceGrpc.newBlockingV2Stub(channel);
      try {
        serve(stub.withMaxInboundMessageSize(Integer.MAX_VALUE).serve());
      } catch (StatusException e) {
        if (e.getStatus().getCode() == Status.Code.INVALID_ARGUMENT) {
          throw e;
        }
        System.err.println("connecting again after " + e.getMessage());
      } finally {
        channel.shutdownNow();
      }
      Thread.sleep(1000);
    }
  }
}
