import io.netty.bootstrap.Bootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoop;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.socket.nio.NioSocketChannel;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.Random;
import java.util.concurrent.Semaphore;

/** The `call` and `write` cases of NettyTasks, with a blocking server on the caller's thread. */
final class NettyClients {
  private final ServerSocketChannel listener = ServerSocketChannel.open();
  private final ByteBuffer room = ByteBuffer.allocateDirect(256 << 10);
  private final Semaphore replies = new Semaphore(0);
  private final Bootstrap bootstrap;
  private final int size;
  private final int messagesABatch;
  private final byte[] bytes;
  private SocketChannel accepted;
  private Channel writer;
  private int callsLeft;

  NettyClients(EventLoop loop, int size) throws IOException {
    this.size = size;
    messagesABatch = Math.max(1, Math.min((256 << 10) / size, 4096));
    bytes = new byte[messagesABatch * size];
    new Random(1).nextBytes(bytes);
    listener.bind(new InetSocketAddress("127.0.0.1", 0), 4096);
    bootstrap = new Bootstrap().group(loop).channel(NioSocketChannel.class).remoteAddress(listener.getLocalAddress())
        .option(ChannelOption.SO_LINGER, 0);
  }

  private final class Call extends SimpleChannelInboundHandler<ByteBuf> {
    @Override
    public void channelActive(ChannelHandlerContext context) {
      context.writeAndFlush(message(context.channel(), 0), context.voidPromise());
    }

    @Override
    protected void channelRead0(ChannelHandlerContext context, ByteBuf reply) {
      NettyTasks.require(reply.nioBuffer().equals(ByteBuffer.wrap(bytes, 0, size)), "a reply differs from its request");
      context.close();
      replies.release();
      callAgain();
    }
  }

  void answerCalls(int count) throws Exception {
    bootstrap.config().group().execute(() -> {
      callsLeft = count;
      for (int atOnce = 0; atOnce < 16; ++atOnce) callAgain();
    });
    for (int i = 0; i < count; ++i) {
      if (accepted != null) accepted.close();
      accepted = listener.accept();
      expect(size);
      accepted.write(room);
    }
    replies.acquire(count);
  }

  private void callAgain() {
    if (callsLeft-- > 0) bootstrap.handler(new Call()).connect();
  }

  /** One flush a batch, and writes that do not wake the loop. */
  void writeMessages(int count) throws Exception {
    if (writer == null) {
      writer = bootstrap.handler(new ChannelInboundHandlerAdapter()).connect().sync().channel();
      accepted = listener.accept();
    }
    int unread = 0;
    for (int left = count; left != 0; left -= unread / size) {
      int batch = Math.min(left, messagesABatch);
      for (int i = 0; i < batch; ++i) writer.write(message(writer, i), writer.voidPromise());
      writer.flush();
      expect(unread);
      unread = batch * size;
    }
    expect(unread);
  }

  private ByteBuf message(Channel channel, int index) {
    return channel.alloc().directBuffer(size).writeBytes(bytes, index * size, size);
  }

  private void expect(int count) throws IOException {
    for (int at = 0; at < count; at += room.limit()) {
      int received = accepted.read(room.clear().limit(Math.min(room.capacity(), count - at)));
      NettyTasks.require(received > 0 && room.flip().equals(ByteBuffer.wrap(bytes, at, received)), "wrong bytes came");
    }
  }
}
