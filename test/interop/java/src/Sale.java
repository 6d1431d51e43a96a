import java.util.ArrayList;
import java.util.List;
import org.redisson.api.RBucket;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.redisson.client.codec.StringCodec;

/** One seller: takes units off a stock by read, check and write, as fast as it can, until none is left. */
final class Sale {
  record Plan(String stockKey, long holdMs) {}

  /** The stock that it read at each of its sales, and its longest wait for the lock. */
  record Result(List<Integer> units, double longestWaitMs) {}

  private final RLock lock;
  private final RBucket<String> stock;
  private final long holdMs;

  Sale(RedissonClient redisson, RLock lock, Plan plan) {
    this.lock = lock;
    this.stock = redisson.getBucket(plan.stockKey(), StringCodec.INSTANCE);
    this.holdMs = plan.holdMs();
  }

  Result run() throws InterruptedException {
    List<Integer> units = new ArrayList<>();
    long longestWait = 0;
    while (true) {
      long asked = System.nanoTime();
      lock.lock();
      try {
        longestWait = Math.max(longestWait, System.nanoTime() - asked);
        int left = Integer.parseInt(stock.get());
        if (left == 0) return new Result(units, longestWait / 1e6);
        Thread.sleep(holdMs);
        stock.set(Integer.toString(left - 1));
        units.add(left);
      } finally {
        lock.unlock();
      }
    }
  }
}
