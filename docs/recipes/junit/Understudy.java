import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** A JUnit extension: one cluster for each JVM, clean for each test. */
public final class Understudy implements BeforeEachCallback {
  private static final String UP = "understudy up --ephemeral --port 0 --json --exit-on-stdin-close --topic orders";
  private static final HttpClient HTTP = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
  // The cluster stops when its standard input closes, which happens however this JVM ends.
  private static final Process PROCESS;
  private static final String READY;

  static {
    try {
      PROCESS = new ProcessBuilder(UP.split(" ")).redirectError(ProcessBuilder.Redirect.INHERIT).start();
      READY = PROCESS.inputReader().readLine();
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
    if (READY == null)
      throw new IllegalStateException("understudy did not start");
  }

  @Override
  public void beforeEach(ExtensionContext context) throws Exception {
    call("POST", "/v1/reset", "{}");
  }

  public static String bootstrap() { return ready("bootstrap"); }

  public static String call(String method, String path, String json) throws Exception {
    var request = HttpRequest.newBuilder(URI.create(ready("control") + path))
                      .header("Content-Type", "application/json")
                      .method(method, HttpRequest.BodyPublishers.ofString(json));
    var response = HTTP.send(request.build(), HttpResponse.BodyHandlers.ofString());
    if (response.statusCode() != 200)
      throw new AssertionError(method + " " + path + ": " + response.body());
    return response.body();
  }

  private static String ready(String key) { return READY.replaceFirst(".*\"" + key + "\":\"([^\"]*)\".*", "$1"); }
}
