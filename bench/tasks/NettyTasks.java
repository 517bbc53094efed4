import io.netty.channel.EventLoop;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.nio.NioEventLoopGroup;
import io.netty.util.concurrent.Future;
import io.netty.util.concurrent.FutureListener;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.IntConsumer;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** The cases of cases.hpp, under the same contract, on a NioEventLoop. */
public final class NettyTasks {
  /** The count of what is left sits in the middle of an array, on a cache line that no producer touches. */
  private static final int LEFT = 16;

  private final long[] tally = new long[2 * LEFT];
  private final Semaphore reached = new Semaphore(0);
  private final EventLoopGroup group = new NioEventLoopGroup(4);
  private final EventLoop loop = group.next();
  private final Runnable tick = () -> add(1);
  private final NettyClients clients;
  private final String name;
  private final int count;
  private final int producers;
  private final int[] delays;
  private final Future<?>[] timers;

  private NettyTasks(String name, int count, int producers, int size) throws Exception {
    clients = new NettyClients(loop, size);
    this.name = name;
    this.count = count;
    this.producers = producers;
    boolean cancelled = name.equals("cancel");
    int timerCount = cancelled || name.equals("fire") ? count : 0;
    delays = new Random(1).ints(timerCount, cancelled ? 1000 : 0, cancelled ? 60001 : 10).toArray();
    timers = new Future<?>[timerCount];
  }

  private boolean add(long amount) {
    if ((tally[LEFT] -= amount) != 0) return true;
    reached.release();
    return false;
  }

  private double nanosecondsAnOperation() throws Exception {
    long start = System.nanoTime();
    switch (name) {
      case "submit" -> submitAndGet();
      case "next" -> chooseLoops();
      case "start" -> startAndStop();
      case "call" -> clients.answerCalls(count);
      case "write" -> clients.writeMessages(count);
      default -> runTallied();
    }
    long elapsed = System.nanoTime() - start;
    require(loop.submit(() -> tally[LEFT]).get() == 0, "a task ran twice, or ran after it was cancelled");
    return (double) elapsed / count;
  }

  private void runTallied() throws InterruptedException {
    tally[LEFT] = name.equals("cancel") ? 1 : count;
    switch (name) {
      case "execute" -> produce(serial -> loop.execute(tick));
      case "large" -> produce(this::executeLarge);
      case "repost" -> loop.execute(new Runnable() {
        @Override
        public void run() {
          if (add(1)) loop.execute(this);
        }
      });
      case "fire" -> loop.execute(this::armTimers);
      case "cancel" -> loop.execute(this::armAndCancelTimers);
      case "listener" -> {
        Callable<Integer> answer = () -> 1;
        FutureListener<Integer> listener = future -> add(future.getNow());
        produce(serial -> loop.submit(answer).addListener(listener));
      }
      case "then" -> exit(77, "it has no `then`");
      case "await" -> exit(77, "it has no coroutines");
      default -> exit(1, "no such case: " + name);
    }
    require(reached.tryAcquire(100, TimeUnit.SECONDS), "the loop did not run every task");
  }

  private void produce(IntConsumer post) throws InterruptedException {
    IntConsumer share = first -> {
      for (int serial = first; serial < count; serial += producers) post.accept(serial);
    };
    var others = IntStream.range(1, producers).mapToObj(first -> new Thread(() -> share.accept(first))).toList();
    others.forEach(Thread::start);
    share.accept(0);
    for (Thread other : others) other.join();
  }

  private void executeLarge(int serial) {
    long[] words = new long[31];
    words[0] = serial;
    words[30] = serial + 1;
    loop.execute(() -> add(words[30] - words[0]));
  }

  private void armTimers() {
    for (int i = 0; i < count; ++i) timers[i] = loop.schedule(tick, delays[i], TimeUnit.MILLISECONDS);
  }

  private void armAndCancelTimers() {
    armTimers();
    for (Future<?> timer : timers) timer.cancel(false);
    Arrays.fill(timers, null);
    loop.schedule(tick, 0, TimeUnit.MILLISECONDS);
  }

  private void submitAndGet() throws Exception {
    for (int i = 0; i < count; ++i) {
      int answer = i;
      require(loop.submit(() -> answer).get() == answer, "a future holds the wrong result");
    }
  }

  private void startAndStop() throws InterruptedException {
    for (int i = 0; i < count; ++i) {
      EventLoopGroup fresh = new NioEventLoopGroup(1);
      fresh.submit(() -> {}).sync();
      fresh.shutdownGracefully(0, 0, TimeUnit.SECONDS).sync();
    }
  }

  private void chooseLoops() {
    EventLoop previous = null;
    for (int i = 0; i < count; ++i) {
      EventLoop chosen = group.next();
      require(chosen != previous, "next() chose one loop twice running");
      previous = chosen;
    }
  }

  /** Gives the loop the first allowed CPU, and the caller and its producers the others. */
  private void pinThreads() throws Exception {
    String status = Files.readString(Path.of("/proc/self/status"));
    int[] cpus = Arrays.stream(status.replaceFirst("(?s).*Cpus_allowed_list:\\s*(\\S+).*", "$1").split(","))
        .map(range -> Arrays.stream(range.split("-")).mapToInt(Integer::parseInt).toArray())
        .flatMapToInt(ends -> IntStream.rangeClosed(ends[0], ends[ends.length - 1]))
        .toArray();
    require(cpus.length >= 2, "the executor cases need two CPUs");
    loop.submit(() -> pinThisThread(IntStream.of(cpus[0]))).get();
    pinThisThread(Arrays.stream(cpus).skip(1));
  }

  /** Java has no call for this. */
  private static Void pinThisThread(IntStream cpus) throws Exception {
    String thread = Path.of("/proc/thread-self").toRealPath().getFileName().toString();
    String list = cpus.mapToObj(Integer::toString).collect(Collectors.joining(","));
    require(new ProcessBuilder("taskset", "-pc", list, thread).start().waitFor() == 0, "taskset failed");
    return null;
  }

  static void require(boolean condition, String otherwise) {
    if (!condition) exit(1, otherwise);
  }

  private static void exit(int status, String reason) {
    System.err.println(reason);
    System.exit(status);
  }

  public static void main(String[] arguments) throws Exception {
    Thread.setDefaultUncaughtExceptionHandler((thread, error) -> exit(1, error.toString()));
    require(String.join(" ", arguments).matches("\\w+ [1-9]\\d* --producers [1-9]\\d* --size [1-9]\\d*"),
        "expected CASE COUNT --producers N --size BYTES");
    NettyTasks cases = new NettyTasks(
        arguments[0], Integer.parseInt(arguments[1]), Integer.parseInt(arguments[3]), Integer.parseInt(arguments[5]));
    cases.pinThreads();
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    while (input.readLine() != null) System.out.println(cases.nanosecondsAnOperation());
    System.exit(0);
  }
}
