import com.google.gson.Gson;
import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.redisson.Redisson;
import org.redisson.api.RBucket;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.redisson.client.codec.LongCodec;
import org.redisson.config.Config;

/** The twin of callers.ts, with a thread for each caller. Calls come on stdin and answers go to stdout. */
public final class Callers {
  record Call(String method, JsonArray args) {}

  record Workload(int callers, boolean oneName, String body, int levels, long holdMs, long restMs) {}

  record Tally(double calls, List<Double> holds, double longestWaitMs) {}

  record Report(double calls, List<Double> holds, double longestWaitMs, double cpuUs, boolean probeFailed) {}

  private static final Gson JSON = new Gson();
  private static final long PID = ProcessHandle.current().pid();

  private final ExecutorService threads = Executors.newCachedThreadPool();
  private final Map<String, RedissonClient> clients = new HashMap<>();
  private RedissonClient redisson;
  private boolean fair;
  private boolean probeFailed;

  public static void main(String[] args) {
    try (BufferedReader in = new BufferedReader(new InputStreamReader(System.in))) {
      Callers callers = new Callers();
      for (String line; (line = in.readLine()) != null; ) {
        System.out.println(JSON.toJson(callers.answer(JSON.fromJson(line, Call.class))));
      }
    } catch (Exception error) {
      error.printStackTrace();
    } finally {
      System.exit(1);
    }
  }

  private Object answer(Call call) throws Exception {
    JsonArray args = call.args();
    return switch (call.method()) {
      case "now" -> now();
      case "open" -> open(args.get(0).getAsString(), args.get(1).getAsJsonObject());
      case "run" ->
          run(JSON.fromJson(args.get(0), Workload.class), args.get(1).getAsDouble(), args.get(2).getAsDouble());
      default -> throw new IllegalArgumentException("No method " + call.method());
    };
  }

  private static double now() {
    return System.nanoTime() / 1e6;
  }

  private static double cpuUsAt(double time) throws InterruptedException {
    Thread.sleep(Math.max(0, Math.round(time - now())));
    return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos() / 1e3;
  }

  private RLock lockOf(String name) {
    return fair ? redisson.getFairLock(name) : redisson.getLock(name);
  }

  private boolean open(String kind, JsonObject node) throws Exception {
    fair = kind.equals("fair");
    String address = "redis://" + node.get("host").getAsString() + ":" + node.get("port").getAsInt();
    redisson = clients.computeIfAbsent(address, Callers::connect);

    RLock probe = lockOf("probe:" + PID);
    probe.lock();
    probeFailed = threads.submit(() -> probe.tryLock()).get();
    probe.unlock();
    return true;
  }

  private static RedissonClient connect(String address) {
    Config config = new Config();
    config.useSingleServer().setAddress(address);
    return Redisson.create(config);
  }

  private Report run(Workload workload, double from, double to) throws Exception {
    List<Future<Tally>> loops = new ArrayList<>();
    for (int caller = 0; caller < workload.callers(); caller++) {
      String name = workload.oneName() ? "shared" : "own:" + PID + ":" + caller;
      loops.add(threads.submit((Callable<Tally>) () -> loop(workload, name, from, to)));
    }
    double cpuAtStart = cpuUsAt(from);
    double cpuUs = cpuUsAt(to) - cpuAtStart;

    double calls = 0;
    double longestWaitMs = 0;
    List<Double> holds = new ArrayList<>();
    for (Future<Tally> loop : loops) {
      Tally tally = loop.get();
      calls += tally.calls();
      holds.addAll(tally.holds());
      longestWaitMs = Math.max(longestWaitMs, tally.longestWaitMs());
    }
    return new Report(calls, holds, longestWaitMs, cpuUs, probeFailed);
  }

  private Tally loop(Workload workload, String name, double from, double to) throws InterruptedException {
    RBucket<Long> counter = redisson.getBucket("counter", LongCodec.INSTANCE);
    List<Double> holds = new ArrayList<>();
    int levels = Math.max(1, workload.levels());
    double calls = 0;
    double longestWaitMs = 0;
    for (double called = now(); called < to; ) {
      RLock lock = lockOf(name);
      for (int level = 0; level < levels; level++) lock.lock();
      double entered = now();
      longestWaitMs = Math.max(longestWaitMs, Math.min(entered, to) - Math.max(called, from));
      if (workload.oneName() && entered < to) {
        if (workload.body().equals("counter")) {
          Long value = counter.get();
          counter.set(value == null ? 1 : value + 1);
        } else {
          Thread.sleep(workload.holdMs());
        }
        holds.add(entered);
        holds.add(now());
      }
      for (int level = 0; level < levels; level++) lock.unlock();
      if (workload.restMs() > 0) Thread.sleep(workload.restMs());
      double returned = now();
      if (returned > from) calls += (Math.min(returned, to) - Math.max(called, from)) / (returned - called);
      called = returned;
    }
    return new Tally(calls, holds, longestWaitMs);
  }
}
