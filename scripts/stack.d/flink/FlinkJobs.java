import com.sun.management.OperatingSystemMXBean;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Base64;
import java.util.StringJoiner;
import java.util.concurrent.ExecutionException;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.formats.common.TimestampFormat;
import org.apache.flink.formats.json.JsonRowDataDeserializationSchema;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.utils.LogicalTypeParser;
import org.apache.flink.types.Row;

/**
 * Runs Flink SQL jobs one after another in one warm JVM.
 *
 * <p>Each line of the input is a command and its arguments, separated by tabs. Any command may answer FAILED.
 *
 * <p>SUBMIT has statements in base64, the last an INSERT. It prints STARTED once Flink has accepted the job. AWAIT then
 * prints DONE with the seconds and CPU seconds since. STOP has a folder, and prints STOPPED with the job's savepoint.
 *
 * <p>QUERY has a time zone, a ROW type, a SELECT from the table t, and then t's rows as JSON. It prints a line of the
 * result's types, a line for each row, and DONE. A value is its text in base64, or NULL with a dot after it.
 */
public final class FlinkJobs {
  private static final Pattern SET = Pattern.compile("(?m)^SET '([^']*)' = '([^']*)'");
  private static final OperatingSystemMXBean SYSTEM = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);

  private final TableResult job;
  private final long started = System.nanoTime();
  private final long cpu = SYSTEM.getProcessCpuTime();

  private FlinkJobs(TableResult job) {
    this.job = job;
  }

  public static void main(String[] args) throws IOException, InterruptedException {
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    FlinkJobs last = null;
    for (String line = in.readLine(); line != null; line = in.readLine()) {
      try {
        String[] parts = line.split("\t");
        switch (parts[0]) {
          case "SUBMIT" -> last = submit(Arrays.copyOfRange(parts, 1, parts.length));
          case "AWAIT" -> last.await();
          case "STOP" -> last.stop(parts[1]);
          case "QUERY" -> query(parts[1], parts[2], parts[3], Arrays.copyOfRange(parts, 4, parts.length));
          default -> throw new IllegalArgumentException(parts[0]);
        }
      } catch (ExecutionException | RuntimeException | AssertionError e) {
        Throwable cause = e;
        while (cause.getCause() != null) {
          cause = cause.getCause();
        }
        System.out.println("FAILED " + cause.toString().replace('\n', ' '));
      }
    }
    System.exit(0);
  }

  private static Configuration onLoopback() {
    Configuration settings = new Configuration();
    for (String key : new String[] {"jobmanager.bind-host", "taskmanager.bind-host", "rest.bind-address"}) {
      settings.setString(key, "127.0.0.1");
    }
    return settings;
  }

  /** The rows come from a stream, so that the planner cannot fold the expressions into constants. */
  private static void query(String zone, String rowType, String select, String[] rows) {
    StreamExecutionEnvironment streams = StreamExecutionEnvironment.createLocalEnvironment(1, onLoopback());
    StreamTableEnvironment flink = StreamTableEnvironment.create(streams);
    flink.getConfig().set("table.local-time-zone", zone);
    RowType type = (RowType) LogicalTypeParser.parse(rowType, FlinkJobs.class.getClassLoader());
    TypeInformation<RowData> info = InternalTypeInfo.of(type);
    JsonRowDataDeserializationSchema json =
        new JsonRowDataDeserializationSchema(type, info, false, false, TimestampFormat.SQL);
    flink.createTemporaryView("t", streams.fromData(rows).map(row -> {
      json.open(null);
      return json.deserialize(row.getBytes(StandardCharsets.UTF_8));
    }, info));
    TableResult result = flink.executeSql(select);
    StringJoiner types = new StringJoiner("\t");
    result.getResolvedSchema().getColumnDataTypes().forEach(column -> types.add(column.nullable().toString()));
    System.out.println(types);
    result.collect().forEachRemaining(row -> System.out.println(spell(row)));
    System.out.println("DONE");
  }

  private static String spell(Row row) {
    StringJoiner line = new StringJoiner("\t");
    for (int i = 0; i < row.getArity(); i++) {
      Object value = row.getField(i);
      String text = value instanceof BigDecimal ? ((BigDecimal) value).toPlainString() : String.valueOf(value);
      byte[] bytes = value instanceof byte[] ? (byte[]) value : text.getBytes(StandardCharsets.UTF_8);
      line.add(value == null ? "NULL." : Base64.getEncoder().encodeToString(bytes));
    }
    return line.toString();
  }

  private static FlinkJobs submit(String[] statements) {
    TableEnvironment flink = TableEnvironment.create(onLoopback());
    TableResult result = null;
    for (String encoded : statements) {
      String statement = new String(Base64.getDecoder().decode(encoded), StandardCharsets.UTF_8);
      // Only Flink's SQL client knows SET.
      Matcher set = SET.matcher(statement);
      if (set.find()) {
        flink.getConfig().set(set.group(1), set.group(2));
      } else {
        result = flink.executeSql(statement);
      }
    }
    FlinkJobs submitted = new FlinkJobs(result);
    System.out.println("STARTED");
    return submitted;
  }

  private void await() throws ExecutionException, InterruptedException {
    job.await();
    System.out.println("DONE " + (System.nanoTime() - started) / 1e9 + " " + (SYSTEM.getProcessCpuTime() - cpu) / 1e9);
  }

  private void stop(String folder) throws ExecutionException, InterruptedException {
    JobClient client = job.getJobClient().orElseThrow();
    System.out.println("STOPPED " + client.stopWithSavepoint(false, folder, SavepointFormatType.CANONICAL).get());
  }
}
