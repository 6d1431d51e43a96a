import org.redisson.api.RCountDownLatch;

/** The calls of the driver on a count-down latch. */
final class Latches {
  static Object run(RCountDownLatch latch, String method, long count) throws InterruptedException {
    switch (method) {
      case "trySetCount":
        return latch.trySetCount(count);
      case "getCount":
        return latch.getCount();
      case "countDown":
        latch.countDown();
        return null;
      case "countDownAndSet":
        latch.countDown();
        return latch.trySetCount(count);
      case "await":
        latch.await();
        return null;
      default:
        throw new IllegalArgumentException("No method " + method);
    }
  }
}
