#include "tls_test.hpp"

namespace tls_test {

LOOPYARD_ON_TRANSPORTS(TlsPolicy, "sim");

TEST_P(TlsPolicy, AClientVerifiesTheNameOrAddress) {
  for (const char* name : {"localhost", "LocalHost.", "127.0.0.1", "::1"}) {
    expected_name = name;
    const Pair pair = connect();
    EXPECT_EQ(session(pair.client).peer_subject, "CN=server") << name;
    EXPECT_EQ(session(pair.server).server_name, std::isalpha(*name) != 0 ? "localhost" : "") << name;
  }
  for (const char* name : {"other.test", "server", "a.localhost", "127.0.0.2"}) {
    expected_name = name;
    const Pair pair = connect();
    const Future<void> secret = pair.client->channel().write_and_flush("secret");
    EXPECT_EQ(failure_of(pair.client).code(), TlsErrc::wrong_name) << name;
    EXPECT_THAT(tls_handshake(pair.client->channel()).failure().message(), says(name, "subjectAltName"));
    EXPECT_TRUE(secret.failure());
    EXPECT_EQ(failure_of(pair.server).code(), TlsErrc::refused_by_peer);
    EXPECT_EQ(pair.server->input(), "");
  }
}

TEST_P(TlsPolicy, AClientVerifiesTheChainUnlessToldNotTo) {
  client_options.ca.clear();
  EXPECT_EQ(failure_of(connect().client).code(), TlsErrc::certificate_untrusted);
  client_options.insecure_accept_any_certificate = true;
  EXPECT_EQ(session(connect().client).peer_subject, "CN=server");

  client_options = {.ca = intermediate.files.certificate};
  EXPECT_EQ(session(connect().client).peer_subject, "CN=server");

  const Certificate lapsed(folder, "lapsed", {.issuer = &root, .first_day = -2, .last_day = -1});
  server_options.identities = {Certificate(folder, "late", {.issuer = &lapsed, .names = "DNS:localhost"}).files};
  client_options.ca = root.files.certificate;
  const Failure expired = failure_of(connect().client);
  EXPECT_EQ(expired.code(), TlsErrc::certificate_expired);
  EXPECT_THAT(expired.message(), says("has expired", "renew"));
}

TEST_P(TlsPolicy, AServerShowsTheCertificateForTheNameAsked) {
  const Certificate rsa(folder, "exact", {.issuer = &root, .names = "DNS:A.shop.test", .rsa_bits = 2048});
  server_options.identities = {leaf.files, issue("wild", "DNS:*.shop.test").files, rsa.files,
                               issue("rival", "DNS:*.shop.test").files};
  client_options.insecure_accept_any_certificate = true;
  for (const TlsVersion version : {TlsVersion::v1_2, TlsVersion::v1_3}) {
    client_options.limits.max_version = version;
    for (const auto& [name, subject] : std::map<std::string, std::string>{{"a.shop.test", "CN=exact"},
                                                                          {"b.shop.test", "CN=wild"},
                                                                          {"c.b.shop.test", "CN=server"},
                                                                          {"127.0.0.1", "CN=server"}}) {
      expected_name = name;
      const TlsSession agreed = session(connect().client);
      EXPECT_EQ(agreed.peer_subject, subject) << name;
      EXPECT_EQ(agreed.version, version);
    }
  }
}

TEST_P(TlsPolicy, TheServersBestProtocolWinsAndNoneInCommonIsRefused) {
  server_options.protocols = {"h2", "http/1.1"};
  EXPECT_EQ(session(connect().server).protocol, "");
  client_options.protocols = {"h", "http/1.1", "h2"};
  const Pair pair = connect();
  EXPECT_EQ(session(pair.client).protocol, "h2");
  EXPECT_EQ(session(pair.server).protocol, "h2");

  client_options.protocols = {"imap"};
  const Pair strangers = connect();
  client_options = {.ca = root.files.certificate, .limits = {.max_version = TlsVersion::v1_2}};
  server_options.limits.min_version = TlsVersion::v1_3;
  for (const Pair& refused : {strangers, connect()}) {
    EXPECT_EQ(failure_of(refused.client).code(), TlsErrc::nothing_in_common);
    EXPECT_EQ(failure_of(refused.server).code(), TlsErrc::nothing_in_common);
  }
}

TEST_P(TlsPolicy, AServerWithAClientCaHearsOnlyThoseThatItVouchesFor) {
  const Side eager{.first = [](Pipeline& pipeline) { pipeline.channel().write("request"); }};
  const auto refusal_of_client = [&] {
    const Pair pair = connect(eager);
    EXPECT_EQ(failure_of(pair.client).code(), TlsErrc::refused_by_peer);
    const std::error_code code = failure_of(pair.server).code();
    EXPECT_EQ(pair.server->input(), "");
    return code;
  };
  server_options.client_ca = root.files.certificate;
  EXPECT_EQ(refusal_of_client(), TlsErrc::certificate_missing);

  client_options.identity = issue("billing", "DNS:billing.test").files;
  const TlsSession known = session(connect(eager).server);
  EXPECT_EQ(known.peer_subject, "CN=billing");
  EXPECT_THAT(std::string(known.peer_certificate.text()), says("billing.test"));

  server_options.client_certificate_optional = true;
  client_options.identity = Certificate(folder, "stranger", {.names = "DNS:billing.test"}).files;
  EXPECT_EQ(refusal_of_client(), TlsErrc::certificate_untrusted);
  client_options.identity.reset();
  EXPECT_EQ(session(connect(eager).server).peer_subject, "");
}

TEST_P(TlsPolicy, AReloadServesLaterHandshakesAndKeepsConnections) {
  shared_context.emplace(server_options);
  const Pair before = connect();
  const Bytes first = session(before.client).peer_certificate;

  folder.write("server.key", sandbox::read_file(root.files.key));
  EXPECT_THAT(sandbox::refusal([&] { shared_context->reload(); }), says("does not match"));
  server_options.identities = {root.files};
  EXPECT_EQ(session(connect().client).peer_certificate, first);

  leaf = issue("server", "DNS:localhost");
  shared_context->reload();
  EXPECT_NE(session(connect().client).peer_certificate, first);
  before.client->channel().write("still here");
  EXPECT_TRUE(receives(before.client, "still here"));
}

TEST_P(TlsPolicy, APeerThatSpeaksSomethingElseIsNamedAsSuch) {
  for (const char* words : {"GET / HTTP/1.1\r\n\r\n", "hello, is anyone there?\n"}) {
    const Side plain{.is_plain = true, .first = [words](Pipeline& pipeline) { pipeline.channel().write(words); }};
    EXPECT_EQ(failure_of(connect(plain).server).code(), TlsErrc::not_tls) << words;
    EXPECT_EQ(failure_of(connect({}, plain).client).code(), TlsErrc::not_tls) << words;
  }
  const Pair pair = connect({.is_plain = true});
  pair.client->channel().close();
  EXPECT_EQ(failure_of(pair.server).code(), TlsErrc::handshake_cut_short);
}

TEST_P(TlsPolicy, ASilentPeerMeetsTheHandshakeDeadlineWhichSparesOthers) {
  const Pair sound = connect();
  const Pair mute_client = connect({.is_plain = true});
  const Pair mute_server = connect({}, {.is_plain = true});
  const Future<void> written = mute_server.client->channel().write_and_flush("waiting");
  mute_server.client->channel().close();
  EXPECT_FALSE(run_until([&] { return written.is_done() || !mute_client.server->channel().is_open(); }, 9s));

  EXPECT_EQ(failure_of(mute_client.server).code(), TlsErrc::handshake_timed_out);
  EXPECT_EQ(failure_of(mute_server.client).code(), TlsErrc::handshake_timed_out);
  EXPECT_EQ(written.failure().code(), TlsErrc::handshake_timed_out);
  EXPECT_EQ(sound.server->events() + sound.client->events(), "SS");
}

TEST_P(TlsPolicy, AServerThatHasHeardNothingClosesAtOnce) {
  const Pair pair = connect({.is_plain = true});
  EXPECT_TRUE(pair.server->channel().close().wait_for(1s));
  EXPECT_EQ(last_events(pair.server), "I");
}

TEST_P(TlsPolicy, ItCanStartOnALiveChannelButNeverBeRemoved) {
  const Pair pair = connect({.is_plain = true}, {.is_plain = true, .reaction = echo});
  const Channel client = pair.client->channel();
  EXPECT_THROW(static_cast<void>(tls_handshake(client)), Error);
  client.write("plain ");
  ASSERT_TRUE(receives(pair.client, "plain "));
  pair.server->channel()
      .edit_pipeline([&](Pipeline& p) { p.emplace_front<TlsHandler>(TlsServerContext(server_options)); })
      .get();
  client.edit_pipeline([&](Pipeline& p) { p.emplace_front<TlsHandler>(TlsClientContext(client_options), "::1"); });
  client.write("secret");
  ASSERT_TRUE(receives(pair.client, "plain secret"));

  client.edit_pipeline([](Pipeline& p) { p.remove(*p.find<TlsHandler>()); });
  EXPECT_EQ(client.write_and_flush("in the clear").wait_for(5s) ? client.close_reason() : std::error_code(),
            std::errc::connection_aborted);
}

}  // namespace tls_test
