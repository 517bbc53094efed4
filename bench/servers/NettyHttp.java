import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelPipeline;
import io.netty.handler.codec.DateFormatter;
import io.netty.handler.codec.http.DefaultFullHttpResponse;
import io.netty.handler.codec.http.FullHttpRequest;
import io.netty.handler.codec.http.FullHttpResponse;
import io.netty.handler.codec.http.HttpHeaderNames;
import io.netty.handler.codec.http.HttpHeaderValues;
import io.netty.handler.codec.http.HttpObjectAggregator;
import io.netty.handler.codec.http.HttpRequest;
import io.netty.handler.codec.http.HttpRequestDecoder;
import io.netty.handler.codec.http.HttpResponseEncoder;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.HttpVersion;
import io.netty.util.AsciiString;
import io.netty.util.ReferenceCountUtil;
import java.util.Date;

/** NettyServer's HTTP service: no header validation, constant bytes, a cached date, and one flush a read burst. */
final class NettyHttp extends ChannelInboundHandlerAdapter {
  private static final ByteBuf BODY =
      Unpooled.unreleasableBuffer(Unpooled.directBuffer().writeBytes(new AsciiString("Hello, World!").array()));
  private static final AsciiString LENGTH = new AsciiString(Integer.toString(BODY.readableBytes()));
  private static long second;
  private static AsciiString date;

  static void addTo(ChannelPipeline pipeline, boolean takesBodies) {
    pipeline.addLast(new HttpResponseEncoder(), new HttpRequestDecoder(4096, 8192, 256 << 10, false));
    if (takesBodies) pipeline.addLast(new HttpObjectAggregator(NettyServer.MAX_BYTES));
    pipeline.addLast(new NettyHttp());
  }

  private static AsciiString date() {
    long now = System.currentTimeMillis() / 1000;
    if (now != second) {
      second = now;
      date = new AsciiString(DateFormatter.format(new Date()));
    }
    return date;
  }

  @Override
  public void channelRead(ChannelHandlerContext context, Object message) {
    if (message instanceof HttpRequest request) {
      ByteBuf echoed = request instanceof FullHttpRequest whole ? whole.content().retain() : null;
      boolean found = request.uri().equals(echoed != null ? "/echo" : "/plaintext");
      FullHttpResponse response = new DefaultFullHttpResponse(HttpVersion.HTTP_1_1,
          found ? HttpResponseStatus.OK : HttpResponseStatus.NOT_FOUND,
          echoed != null ? echoed : BODY.duplicate(), false);
      response.headers()
          .add(HttpHeaderNames.DATE, date())
          .add(HttpHeaderNames.CONTENT_TYPE, HttpHeaderValues.TEXT_PLAIN)
          .add(HttpHeaderNames.CONTENT_LENGTH, echoed != null ? echoed.readableBytes() : LENGTH);
      context.write(response, context.voidPromise());
    }
    ReferenceCountUtil.release(message);
  }

  @Override
  public void channelReadComplete(ChannelHandlerContext context) {
    context.flush();
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
    context.close();
  }
}
