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
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.configuration.Configuration;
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
 * <p>Each line of the input is a job: statements separated by tabs, the last an INSERT. For each it prints STARTED once
 * Flink has accepted the job, and then DONE with the seconds and CPU seconds since, or FAILED.
 *
 * <p>A line that starts with QUERY has a time zone, a ROW type, a SELECT from the table t, and then t's rows as JSON.
 * It prints a line of the result's types, a line for each row, and DONE; or FAILED at any point. A value is its text
 * in base64, or NULL with a dot after it.
 */
public final class FlinkJobs {
  private FlinkJobs() {}

  public static void main(String[] args) throws IOException, InterruptedException {
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String job = in.readLine(); job != null; job = in.readLine()) {
      try {
        String[] parts = job.split("\t");
        if (parts[0].equals("QUERY")) {
          query(parts[1], parts[2], parts[3], Arrays.copyOfRange(parts, 4, parts.length));
        } else {
          run(parts);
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

  private static void run(String[] statements) throws ExecutionException, InterruptedException {
    TableEnvironment flink = TableEnvironment.create(onLoopback());
    TableResult result = null;
    for (String statement : statements) {
      if (statement.startsWith("SET ")) {
        String[] quoted = statement.split("'");
        flink.getConfig().set(quoted[1], quoted[3]);
      } else {
        result = flink.executeSql(statement);
      }
    }
    OperatingSystemMXBean system = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
    long started = System.nanoTime();
    long cpu = system.getProcessCpuTime();
    System.out.println("STARTED");
    result.await();
    System.out.println("DONE " + (System.nanoTime() - started) / 1e9 + " " + (system.getProcessCpuTime() - cpu) / 1e9);
  }
}
