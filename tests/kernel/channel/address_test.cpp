#include "channel_test.hpp"

namespace channel_tests::addresses {

TEST(Addresses, ReadBackAsTheyWereWritten) {
  for (const char* text : {"127.0.0.1:80", "0.0.0.0:0", "[::1]:65535", "[::]:1", "[fe80::1%1]:7", "[::ffff:1.2.3.4]:5",
                           "unix:/run/a b.sock", "unix:relative", "unix:@abstract"}) {
    EXPECT_EQ(Address::parse(text).to_string(), text);
  }
  EXPECT_TRUE(Address::parse("[::]:1").is_wildcard());
  EXPECT_EQ(Address::parse("[0:0::1]:1").host(), "::1");

  const Endpoint named = Endpoint::parse("db-1.example:5432");
  EXPECT_FALSE(named.address);
  EXPECT_EQ(named.host, "db-1.example");
  EXPECT_EQ(named.port, 5432);
  EXPECT_THROW(static_cast<void>(Address::parse("db-1.example:5432")), Error);
}

TEST(Addresses, ThatAreMalformedAreRefusedWithTheReason) {
  using namespace std::string_literals;
  const std::vector<std::pair<std::string, const char*>> cases{
      {"", "port is missing"},
      {"127.0.0.1", "port is missing"},
      {"[::1]", "port is missing"},
      {":80", "host is missing"},
      {"127.0.0.1:", "0 to 65535"},
      {"127.0.0.1:65536", "0 to 65535"},
      {"127.0.0.1:-1", "0 to 65535"},
      {"127.0.0.1:80 ", "0 to 65535"},
      {"127.0.0.256:80", "four numbers"},
      {"127.1:80", "four numbers"},
      {"::1:80", "in brackets"},
      {"http://host:80", "neither a name"},
      {"[]:80", "no IPv6 address"},
      {"[127.0.0.1]:80", "no IPv6 address"},
      {"[fe80::1%nowhere]:80", "no interface"},
      {"local\0host:80"s, "NUL"},
      {"unix:", "path is missing"},
      {"unix:/" + std::string(200, 'x'), "longer than"},
  };
  for (const auto& each : cases) {
    EXPECT_THAT([&] { return Endpoint::parse(each.first); }, ::testing::ThrowsMessage<Error>(HasSubstr(each.second)))
        << each.first;
  }
}

}  // namespace channel_tests::addresses
