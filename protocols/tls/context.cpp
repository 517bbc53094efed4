#include <mutex>

#include "credentials.hpp"

namespace loopyard {

template <class Options>
struct TlsContext<Options>::Shared {
  std::mutex mutex;
  std::shared_ptr<const tls::Credentials> current;
};

template <class Options>
TlsContext<Options>::TlsContext(const Options& options) : shared_(std::make_shared<Shared>()) {
  shared_->current = std::make_shared<tls::Credentials>(options);
}

template <class Options>
void TlsContext<Options>::reload() const {
  replace(TlsContext(credentials()->template options<Options>()));
}

template <class Options>
void TlsContext<Options>::replace(const TlsContext& fresh) const noexcept {
  std::shared_ptr<const tls::Credentials> next = fresh.credentials();
  const std::lock_guard guard(shared_->mutex);
  shared_->current.swap(next);
}

template <class Options>
std::shared_ptr<const tls::Credentials> TlsContext<Options>::credentials() const noexcept {
  const std::lock_guard guard(shared_->mutex);
  return shared_->current;
}

template class TlsContext<TlsServerOptions>;
template class TlsContext<TlsClientOptions>;

}  // namespace loopyard
