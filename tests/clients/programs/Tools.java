import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.util.Arrays;
import java.util.Base64;
import org.apache.kafka.common.utils.internals.Exit;

/**
 * Runs Kafka's tools in one JVM. Each input line is a class and its arguments, parted by spaces. Each output line is
 * that run's exit status and its standard output in base 64.
 */
public class Tools {
  static Integer status;

  public static void main(String[] arguments) throws Exception {
    Exit.setExitProcedure((code, message) -> {
      if (status == null)
        status = code;
    });
    var answers = System.out;
    var output = new ByteArrayOutputStream();
    System.setOut(new PrintStream(output, true));
    var input = new BufferedReader(new InputStreamReader(System.in));
    for (var line = input.readLine(); line != null; line = input.readLine()) {
      var words = line.split(" ");
      status = null;
      output.reset();
      try {
        Object rest = Arrays.copyOfRange(words, 1, words.length);
        Class.forName(words[0]).getMethod("main", String[].class).invoke(null, rest);
      } catch (InvocationTargetException error) {
        error.getCause().printStackTrace();
        status = 1;
      }
      answers.println((status == null ? 0 : status) + " " + Base64.getEncoder().encodeToString(output.toByteArray()));
    }
  }
}
