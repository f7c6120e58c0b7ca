import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.util.function.Function;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.thrift.ThriftServer;

/** Every kind of Thrift gateway, in one process because each would take seconds to start. */
public final class Gateways {
  private static final String FRAMED = "hbase.regionserver.thrift.framed=true";
  private static final String COMPACT = "hbase.regionserver.thrift.compact=true";

  private Gateways() {}

  /** The usual gateway comes last, so its port tells that all are up. */
  public static void main(String[] args) throws InterruptedException {
    start(19081, ThriftServer::new, FRAMED);
    start(19082, ThriftServer::new, COMPACT);
    start(19083, ThriftServer::new, FRAMED, COMPACT, "hbase.regionserver.thrift.server.type=hsha");
    start(19084, ThriftServer::new, "hbase.thrift.security.qop=privacy");
    start(19085, ThriftServer::new, "hbase.regionserver.thrift.http=true");
    start(19086, org.apache.hadoop.hbase.thrift2.ThriftServer::new);
    start(19090, ThriftServer::new);
  }

  private static void start(int port, Function<Configuration, ThriftServer> kind, String... pairs)
      throws InterruptedException {
    Configuration settings = HBaseConfiguration.create();
    for (String pair : pairs) {
      settings.set(pair.split("=")[0], pair.split("=")[1]);
    }
    new Thread(() -> serve(kind.apply(settings), port)).start();
    while (!listens(port)) {
      Thread.sleep(50);
    }
  }

  private static void serve(ThriftServer gateway, int port) {
    try {
      gateway.run(new String[] {"-b", "127.0.0.1", "-p", Integer.toString(port)});
    } catch (Exception e) {
      e.printStackTrace();
      System.exit(1);
    }
  }

  private static boolean listens(int port) {
    try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), port)) {
      return socket.isConnected();
    } catch (IOException e) {
      return false;
    }
  }
}
