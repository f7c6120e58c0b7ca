import java.io.BufferedReader;
import java.io.BufferedWriter;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStreamWriter;
import java.io.PrintWriter;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.HRegionLocation;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.RegionLocator;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.io.hfile.HFile;
import org.apache.hadoop.hbase.security.access.Permission;
import org.apache.hadoop.hbase.security.access.UserPermission;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * HBase's own Java client behind a line protocol, so that the sink is never its own judge.
 *
 * <p>A request is one line of words. The reply is any number of lines, then OK or ERROR. Rows and values are in hex.
 */
public final class Probe {
  private static final HexFormat HEX = HexFormat.of();
  private static final TableName PERMISSIONS = TableName.valueOf("hbase:acl");

  private final Connection connection;

  private Probe(Connection connection) {
    this.connection = connection;
  }

  /** Either {@code serve PORT}, or the words of one request. */
  public static void main(String[] args) throws IOException, InterruptedException {
    Configuration settings = HBaseConfiguration.create();
    settings.setInt("hbase.client.pause", 20);
    settings.setInt("hbase.client.retries.number", 60);
    settings.setInt("hbase.rpc.timeout", 15_000);
    Probe probe = new Probe(ConnectionFactory.createConnection(settings));
    if (!args[0].equals("serve")) {
      probe.answer(probe.connection.getAdmin(), args, new PrintWriter(System.out, true, StandardCharsets.UTF_8));
      System.exit(0);
    }
    try (ServerSocket server = new ServerSocket(Integer.parseInt(args[1]), 50, InetAddress.getLoopbackAddress())) {
      while (true) {
        Socket client = server.accept();
        new Thread(() -> probe.serve(client)).start();
      }
    }
  }

  private void serve(Socket client) {
    try (client;
        BufferedReader in = new BufferedReader(new InputStreamReader(client.getInputStream(), StandardCharsets.UTF_8));
        PrintWriter out =
            new PrintWriter(
                new BufferedWriter(new OutputStreamWriter(client.getOutputStream(), StandardCharsets.UTF_8)))) {
      String line = in.readLine();
      if (line == null) {
        return;
      }
      try (Admin admin = connection.getAdmin()) {
        answer(admin, line.split(" "), out);
        out.println("OK");
      } catch (IOException | InterruptedException | RuntimeException e) {
        out.println("ERROR " + e.toString().lines().findFirst().orElse(""));
      }
    } catch (IOException e) {
      System.err.println("client went away: " + e);
    }
  }

  private void answer(Admin admin, String[] words, PrintWriter out) throws IOException, InterruptedException {
    if (words[0].equals("ready")) {
      // The master opens its port long before it can serve this.
      admin.listNamespaceDescriptors();
      return;
    }
    if (words[0].equals("share")) {
      FileSystem.mkdirs(FileSystem.get(connection.getConfiguration()), new Path(words[1]), new FsPermission("1777"));
      return;
    }
    if (words[0].equals("files")) {
      listFiles(new Path(words[1]), out);
      return;
    }
    if (words[0].equals("grant")) {
      grant(admin, words);
      return;
    }
    TableName name = TableName.valueOf(words[1]);
    List<String> rest = Arrays.asList(words).subList(2, words.length);
    try (Table table = connection.getTable(name)) {
      switch (words[0]) {
        case "create" -> create(admin, name, rest);
        case "add-family" -> admin.addColumnFamily(name, ColumnFamilyDescriptorBuilder.of(rest.get(0)));
        case "describe" -> out.println(admin.getDescriptor(name));
        case "disable" -> admin.disableTable(name);
        case "enable" -> admin.enableTable(name);
        case "drop" -> {
          admin.disableTable(name);
          admin.deleteTable(name);
        }
        case "flush" -> admin.flush(name);
        case "compact" -> admin.majorCompact(name);
        case "split" -> admin.split(name, HEX.parseHex(rest.get(0)));
        case "move" -> move(admin, name, Integer.parseInt(rest.get(0)));
        case "regions" -> {
          for (HRegionLocation at : regions(name)) {
            out.println(HEX.formatHex(at.getRegion().getStartKey()) + " " + at.getServerName());
          }
        }
        case "put" -> {
          byte[][] column = CellUtil.parseColumn(Bytes.toBytes(rest.get(1)));
          long timestamp = rest.size() > 3 ? Long.parseLong(rest.get(3)) : Long.MAX_VALUE;
          Put put = new Put(HEX.parseHex(rest.get(0)), timestamp);
          table.put(put.addColumn(column[0], column[1], HEX.parseHex(rest.get(2))));
        }
        case "delete" -> table.delete(new Delete(HEX.parseHex(rest.get(0))));
        case "get" -> out.println(table.get(new Get(HEX.parseHex(rest.get(0)))).size());
        case "time-gets" -> out.println(medianGetNanos(table, HEX.parseHex(rest.get(0))));
        case "scan" -> scan(table, new Scan(), out);
        case "scan-raw" -> scan(table, new Scan().setRaw(true).readAllVersions(), out);
        case "digest" -> digest(table, out);
        case "show" -> show(table, out);
        default -> throw new IllegalArgumentException("unknown request " + words[0]);
      }
    }
  }

  /** Each word is a family with its attributes (d,VERSIONS=3), a table attribute (=DURABILITY=x) or a split (@6d). */
  private static void create(Admin admin, TableName name, List<String> words) throws IOException {
    TableDescriptorBuilder table = TableDescriptorBuilder.newBuilder(name);
    for (String word : words) {
      if (word.startsWith("=")) {
        table.setValue(word.split("=")[1], word.split("=")[2]);
      } else if (!word.startsWith("@")) {
        String[] parts = word.split(",");
        ColumnFamilyDescriptorBuilder family = ColumnFamilyDescriptorBuilder.newBuilder(Bytes.toBytes(parts[0]));
        Arrays.stream(parts).skip(1).map(part -> part.split("=")).forEach(pair -> family.setValue(pair[0], pair[1]));
        table.setColumnFamily(family.build());
      }
    }
    byte[][] splits =
        words.stream().filter(w -> w.startsWith("@")).map(w -> HEX.parseHex(w.substring(1))).toArray(byte[][]::new);
    admin.createTable(table.build(), splits);
  }

  /** USER, actions such as RW, and a table unless they are global. They replace the user's earlier ones. */
  private static void grant(Admin admin, String[] words) throws IOException, InterruptedException {
    Permission.Builder scope =
        words.length > 3 ? Permission.newBuilder(TableName.valueOf(words[3])) : Permission.newBuilder();
    Permission permission = scope.withActionCodes(Bytes.toBytes(words[2])).build();
    // The master creates the table of permissions after it has started.
    while (!admin.tableExists(PERMISSIONS) || !admin.isTableAvailable(PERMISSIONS)) {
      Thread.sleep(100);
    }
    admin.grant(new UserPermission(words[1], permission), false);
    // Servers hear of it through ZooKeeper.
    while (!admin.hasUserPermissions(words[1], List.of(permission)).get(0)) {
      Thread.sleep(20);
    }
  }

  /** Every file and folder below the path, a file with its HFile's codec. */
  private void listFiles(Path path, PrintWriter out) throws IOException {
    FileSystem files = path.getFileSystem(connection.getConfiguration());
    for (FileStatus found : files.exists(path) ? files.listStatus(path) : new FileStatus[0]) {
      String codec = "";
      if (found.isDirectory()) {
        listFiles(found.getPath(), out);
      } else if (HFile.isHFileFormat(files, found)) {
        try (HFile.Reader reader = HFile.createReader(files, found.getPath(), connection.getConfiguration())) {
          codec = " HFile " + reader.getFileContext().getCompression();
        }
      }
      out.println(found.getPath() + codec);
    }
  }

  private List<HRegionLocation> regions(TableName name) throws IOException {
    try (RegionLocator locator = connection.getRegionLocator(name)) {
      return locator.getAllRegionLocations();
    }
  }

  /** Moves a region to another server, or closes and reopens it where there is only one. */
  private void move(Admin admin, TableName name, int index) throws IOException {
    List<HRegionLocation> regions = regions(name);
    HRegionLocation from = regions.get(index % regions.size());
    for (ServerName server : admin.getRegionServers()) {
      if (!server.equals(from.getServerName())) {
        admin.move(from.getRegion().getEncodedNameAsBytes(), server);
        return;
      }
    }
    admin.unassign(from.getRegion().getRegionName());
    admin.assign(from.getRegion().getRegionName());
  }

  private static long medianGetNanos(Table table, byte[] row) throws IOException {
    long[] times = new long[3001];
    for (int i = 0; i < times.length; i++) {
      long start = System.nanoTime();
      table.get(new Get(row));
      times[i] = System.nanoTime() - start;
    }
    Arrays.sort(times);
    return times[times.length / 2];
  }

  /** One line a row: its key, then FAMILY:QUALIFIER,TIMESTAMP,TYPE,VALUE for each cell. */
  private static void scan(Table table, Scan scan, PrintWriter out) throws IOException {
    try (ResultScanner rows = table.getScanner(scan.setCacheBlocks(false))) {
      for (Result row : rows) {
        StringBuilder line = new StringBuilder(HEX.formatHex(row.getRow()));
        for (Cell cell : row.rawCells()) {
          HEX.formatHex(line.append(' '), column(cell));
          line.append(',').append(cell.getTimestamp()).append(',').append(cell.getType()).append(',');
          HEX.formatHex(line, CellUtil.cloneValue(cell));
        }
        out.println(line);
      }
    }
  }

  /** The number of rows, and the sum of each cell's FNV-1a hash over its row, column and value. */
  private static void digest(Table table, PrintWriter out) throws IOException {
    long count = 0;
    long sum = 0;
    try (ResultScanner rows = table.getScanner(new Scan().setCacheBlocks(false))) {
      for (Result row : rows) {
        count++;
        for (Cell cell : row.rawCells()) {
          long hash = 0xcbf29ce484222325L;
          for (byte[] part : List.of(row.getRow(), column(cell), CellUtil.cloneValue(cell))) {
            for (byte b : part) {
              hash = (hash ^ (b & 0xff)) * 0x100000001b3L;
            }
          }
          sum += hash;
        }
      }
    }
    out.println(count + " " + Long.toUnsignedString(sum));
  }

  private static void show(Table table, PrintWriter out) throws IOException {
    try (ResultScanner rows = table.getScanner(new Scan())) {
      for (Result row : rows) {
        StringBuilder line = new StringBuilder(Bytes.toStringBinary(row.getRow()));
        for (Cell cell : row.rawCells()) {
          line.append("  ").append(Bytes.toStringBinary(column(cell)));
          line.append('=').append(Bytes.toStringBinary(CellUtil.cloneValue(cell)));
        }
        out.println(line);
      }
    }
  }

  private static byte[] column(Cell cell) {
    return CellUtil.makeColumn(CellUtil.cloneFamily(cell), CellUtil.cloneQualifier(cell));
  }
}
