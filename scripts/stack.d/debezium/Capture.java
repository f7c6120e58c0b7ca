import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Sends a PostgreSQL database's changes to Kafka as Kafka Connect would, until standard input closes.
 *
 * <p>Arguments: the brokers, PostgreSQL's port on loopback, and the prefix of the topics.
 */
public final class Capture {
  public static void main(String[] arguments) throws Exception {
    var text = new StringSerializer();
    var producer = new KafkaProducer<>(Map.<String, Object>of("bootstrap.servers", arguments[0]), text, text);
    var engine = DebeziumEngine.create(Json.class)
        .using(settings(arguments[1], arguments[2]))
        .notifying((events, committer) -> {
          send(producer, events);
          for (var event : events) {
            committer.markProcessed(event);
          }
          committer.markBatchFinished();
        })
        .using((succeeded, message, error) -> {
          System.err.println(message);
          Runtime.getRuntime().halt(1);
        })
        .build();
    new Thread(engine).start();
    System.in.readAllBytes();
    Runtime.getRuntime().halt(0);
  }

  /** Returns once Kafka has them all, so that a later batch never overtakes. */
  private static void send(KafkaProducer<String, String> producer, List<ChangeEvent<String, String>> events)
      throws InterruptedException {
    var receipts = new ArrayList<Future<RecordMetadata>>();
    for (var event : events) {
      receipts.add(producer.send(new ProducerRecord<>(event.destination(), event.key(), event.value())));
    }
    try {
      for (var receipt : receipts) {
        receipt.get();
      }
    } catch (ExecutionException error) {
      throw new IllegalStateException(error);
    }
  }

  private static Properties settings(String port, String prefix) {
    var settings = new Properties();
    settings.put("name", prefix);
    settings.put("topic.prefix", prefix);
    settings.put("connector.class", "io.debezium.connector.postgresql.PostgresConnector");
    settings.put("plugin.name", "pgoutput");
    settings.put("database.hostname", "127.0.0.1");
    settings.put("database.port", port);
    settings.put("database.user", "postgres");
    settings.put("database.password", "");
    settings.put("database.dbname", "postgres");
    settings.put("offset.storage", "org.apache.kafka.connect.storage.MemoryOffsetBackingStore");
    settings.put("record.processing.threads", "1");
    settings.put("poll.interval.ms", "50");
    return settings;
  }
}
