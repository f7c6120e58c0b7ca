import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.security.UserGroupInformation;

/** Makes the top folders of a Kerberos HDFS. HBase is not its superuser, which would hide permission errors. */
public final class HdfsFolders {
  private HdfsFolders() {}

  /** Takes the keytab of HDFS. */
  public static void main(String[] args) throws IOException {
    UserGroupInformation.loginUserFromKeytab("hdfs/localhost", args[0]);
    try (FileSystem files = FileSystem.get(new Configuration())) {
      FileSystem.mkdirs(files, new Path("/tmp"), new FsPermission("1777"));
      files.mkdirs(new Path("/hbase"));
      files.setOwner(new Path("/hbase"), "hbase", null);
    }
  }
}
