import static java.util.concurrent.TimeUnit.MILLISECONDS;

import com.google.gson.Gson;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import org.redisson.Redisson;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;
import org.redisson.config.ReadMode;

/**
 * One Redisson client, worked by remote control. Its argument is Settings as JSON. Each line of stdin is a Call,
 * run on the thread that it names, and each line of stdout an Answer. It exits when stdin ends.
 */
public final class Driver {
  record Settings(String topology, String primaryName, List<String> urls, long watchdogMs) {}

  record Call(long id, String thread, String method, String kind, List<String> names, long ms, Sale.Plan plan) {}

  record Answer(long id, Object value, String error) {}

  private static final Gson JSON = new Gson();
  private static final PrintStream OUT = new PrintStream(System.out, true, StandardCharsets.UTF_8);

  private final RedissonClient redisson;

  private Driver(Settings settings) {
    Config config = new Config().setLockWatchdogTimeout(settings.watchdogMs());
    switch (settings.topology()) {
      case "cluster" -> config.useClusterServers().setNodeAddresses(settings.urls());
      case "sentinel" ->
          config.useSentinelServers().setMasterName(settings.primaryName()).setReadMode(ReadMode.MASTER)
              .setSentinelAddresses(settings.urls());
      default -> config.useSingleServer().setAddress(settings.urls().get(0));
    }
    redisson = Redisson.create(config);
  }

  public static void main(String[] args) throws IOException {
    Driver driver = new Driver(JSON.fromJson(args[0], Settings.class));
    Map<String, ExecutorService> threads = new HashMap<>();
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = in.readLine()) != null; ) {
      Call call = JSON.fromJson(line, Call.class);
      threads
          .computeIfAbsent(call.thread(), name -> Executors.newSingleThreadExecutor(task -> new Thread(task, name)))
          .execute(() -> OUT.println(JSON.toJson(driver.answer(call))));
    }
    System.exit(0);
  }

  private Answer answer(Call call) {
    try {
      return new Answer(call.id(), run(call), null);
    } catch (Exception error) {
      return new Answer(call.id(), null, error.toString());
    }
  }

  private Object run(Call call) throws InterruptedException {
    if ("latch".equals(call.kind()))
      return Latches.run(redisson.getCountDownLatch(call.names().get(0)), call.method(), call.ms());
    switch (call.method()) {
      case "owner":
        return redisson.getId() + ":" + Thread.currentThread().getId();
      case "lock":
        lockOf(call).lock(call.ms() > 0 ? call.ms() : -1, MILLISECONDS);
        return null;
      case "tryLock":
        return call.ms() > 0 ? lockOf(call).tryLock(call.ms(), MILLISECONDS) : lockOf(call).tryLock();
      case "takeTurn":
        return takeTurn(lockOf(call), call.plan().stockKey());
      case "unlock":
        lockOf(call).unlock();
        return null;
      case "forceUnlock":
        return lockOf(call).forceUnlock();
      case "isLocked":
        return lockOf(call).isLocked();
      case "getToken":
        return redisson.getFencedLock(call.names().get(0)).getToken();
      case "trySetPermits":
        return redisson.getSemaphore(call.names().get(0)).trySetPermits(1);
      case "tryAcquire":
        return redisson.getSemaphore(call.names().get(0)).tryAcquire();
      case "isAsleep":
        return isAsleep(call.names().get(0));
      case "sell":
        return new Sale(redisson, lockOf(call), call.plan()).run();
      default:
        throw new IllegalArgumentException("No method " + call.method());
    }
  }

  /** Enters, draws the next number from a counter, and leaves. */
  private long takeTurn(RLock lock, String counterKey) {
    lock.lock();
    try {
      return redisson.getAtomicLong(counterKey).incrementAndGet();
    } finally {
      lock.unlock();
    }
  }

  /** Whether a thread has made its tries, and waits for a message or for the holder's lease to end. */
  private static boolean isAsleep(String threadName) {
    return Thread.getAllStackTraces().entrySet().stream()
        .filter(thread -> thread.getKey().getName().equals(threadName))
        .flatMap(thread -> Arrays.stream(thread.getValue()))
        .anyMatch(frame -> frame.getClassName().equals(Semaphore.class.getName()));
  }

  private RLock lockOf(Call call) {
    String name = call.names().get(0);
    return switch (call.kind()) {
      case "plain" -> redisson.getLock(name);
      case "fair" -> redisson.getFairLock(name);
      case "fenced" -> redisson.getFencedLock(name);
      case "spin" -> redisson.getSpinLock(name);
      case "non-reentrant" -> redisson.getNonReentrantLock(name);
      case "read" -> redisson.getReadWriteLock(name).readLock();
      case "write" -> redisson.getReadWriteLock(name).writeLock();
      case "multi" -> redisson.getMultiLock(call.names().stream().map(redisson::getLock).toArray(RLock[]::new));
      default -> throw new IllegalArgumentException("No kind " + call.kind());
    };
  }
}
