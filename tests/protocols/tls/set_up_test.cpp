#include "tls_test.hpp"

namespace tls_test {

struct TlsSetUp : ::testing::Test, Certificates {
  static std::string why_not(const TlsServerOptions& options) {
    return sandbox::refusal([&] { return TlsServerContext(options); });
  }
  static std::string why_not(const TlsIdentity& files) { return why_not({.identities = {files}}); }
};

TEST_F(TlsSetUp, NamesTheFileAndTheRemedyForEachBadIdentity) {
  const auto& [certificate, key, no_password] = leaf.files;
  const auto absent = folder.path() / "absent.pem";
  EXPECT_THAT(why_not(TlsIdentity{absent, key}), says("certificate", absent, "No such file", "check the path"));
  EXPECT_THAT(why_not(TlsIdentity{certificate, absent}), says("the key", absent, "No such file"));
  EXPECT_THAT(why_not(TlsIdentity{folder.path(), key}), says("is not a file"));
  EXPECT_THAT(why_not(TlsIdentity{key, key}), says(key, "no certificate in PEM form", "openssl x509"));
  EXPECT_THAT(why_not(TlsIdentity{certificate, certificate}), says(certificate, "no private key"));
  EXPECT_THAT(why_not(TlsIdentity{certificate, root.files.key}), says(root.files.key, "does not match", certificate));
  const auto cut = folder.write("cut.pem", leaf.chain.substr(0, leaf.chain.size() - 100));
  EXPECT_THAT(why_not(TlsIdentity{cut, key}), says(cut, "damaged"));

  EXPECT_THAT(why_not(Certificate(folder, "old", {.first_day = -2, .last_day = -1}).files),
              says("old.pem expired at 20", "renew"));
  EXPECT_THAT(why_not(Certificate(folder, "new", {.first_day = 1, .last_day = 2}).files),
              says("new.pem is not valid until 20", "clock"));
  const Certificate weak(folder, "weak", {.rsa_bits = 512});
  EXPECT_THAT(why_not({.identities = {leaf.files, weak.files}}), says("weak.pem", "too small", "P-256"));
}

TEST_F(TlsSetUp, OpensAnEncryptedKeyOnlyWithItsPasswordAndNeverAsks) {
  TlsIdentity files = Certificate(folder, "locked", {.password = "sesame"}).files;
  EXPECT_THAT(why_not(files), says("locked.key is encrypted", "openssl pkey -in"));
  files.key_password = "barley";
  EXPECT_THAT(why_not(files), says("the password does not open", "locked.key"));
  files.key_password = "sesame";
  EXPECT_NO_THROW(TlsServerContext({.identities = {files}}));
}

TEST_F(TlsSetUp, TakesACertificateAndItsKeyFromOneFile) {
  const auto both = folder.write("both.pem", sandbox::read_file(leaf.files.key) + leaf.chain);
  EXPECT_NO_THROW(TlsServerContext({.identities = {{both, both}}}));
}

TEST_F(TlsSetUp, RefusesOptionsThatCannotWork) {
  EXPECT_THAT(why_not(TlsServerOptions()), says("needs a certificate"));
  EXPECT_THAT(why_not({.identities = {leaf.files}, .protocols = {""}}), says("1 to 255 bytes"));
  EXPECT_THAT(why_not({.identities = {leaf.files}, .client_certificate_optional = true}), says("without client_ca"));
  EXPECT_THAT(why_not({.identities = {leaf.files}, .limits = {TlsVersion::v1_3, TlsVersion::v1_2}}),
              says("min_version is above"));
}

TEST_F(TlsSetUp, AClientMustSayWhomItExpects) {
  static_assert(!std::is_constructible_v<TlsHandler, TlsClientContext>);
  using namespace std::string_view_literals;
  const TlsClientContext context({.ca = root.files.certificate});
  for (const std::string_view name : {""sv, "."sv, ".test"sv, "localhost:443"sv, "*.test"sv, "127.0.0.1\0.test"sv}) {
    EXPECT_THAT(sandbox::refusal([&] { const TlsHandler handler(context, name); }), says("whom it expects")) << name;
  }
}

}  // namespace tls_test
