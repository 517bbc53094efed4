#pragma once

#include <cstdint>

#include <loopyard/detail/activity.hpp>
#include <loopyard/detail/ref.hpp>
#include <loopyard/message.hpp>

namespace loopyard {

class Pipeline;
class ContextBase;
template <class Gives, class Writes>
class HandlerContext;

namespace detail {

class ChannelPort;
class HandlerList;

/// Everything that passes along a pipeline but messages. Those before `flush` go towards the tail.
enum class Event : std::uint8_t {
  added,
  removed,
  registered,
  unregistered,
  active,
  inactive,
  read_complete,
  read_resumed,
  writability_changed,
  input_shutdown,
  output_shutdown,
  draining,
  user_event,  // carries a std::any
  error,       // carries a Failure
  flush,
  confirm,  // carries a Promise<void>
  shutdown_output,
  close,
};

struct HandlerTypes {
  MessageType reads;
  MessageType gives;
  MessageType takes;
  MessageType writes;
};

/// A handler as its pipeline sees it. The links are inside it, so that it costs one allocation.
class HandlerNode : public RefCounted {
 protected:
  HandlerNode() noexcept = default;
  ~HandlerNode() override;

  /// Give the exception being handled to this handler's `on_error`, or to the promise of the write.
  void inbound_threw() noexcept;
  void outbound_threw() noexcept;

 private:
  friend class HandlerList;
  friend class loopyard::ContextBase;
  template <class, class>
  friend class loopyard::HandlerContext;

  enum class Stage : std::uint8_t { waiting, added, removed };

  [[nodiscard]] virtual const HandlerTypes& message_types() const noexcept = 0;

  // The message has the type that `message_types` declares. With the `try` out here, a read's typed step is a jump.
  void receive_read(Parcel message) noexcept {
    const Running running(*this);
    try {
      call_on_read(message);
    } catch (...) {
      inbound_threw();
    }
  }
  void receive_write(Parcel message) noexcept {
    try {
      call_on_write(message);
    } catch (...) {
      outbound_threw();
    }
  }

  virtual void call_on_read(Parcel message) = 0;
  virtual void call_on_write(Parcel message) = 0;
  virtual void receive_event(Event event, const void* payload) = 0;

  Stage stage_ = Stage::waiting;
  bool takes_writes_ = false;
  bool reads_from_socket_ : 1 = false;
  bool allows_half_closure_ : 1 = false;
  bool writes_to_socket_ = false;  // its bytes pass through no other handler
  ChannelPort* port_ = nullptr;
  HandlerNode* next_node_ = nullptr;  // towards the tail; once removed, a counted pointer to the one it followed
  HandlerNode* reader_ = nullptr;     // who takes what it gives, if the types agree
  HandlerNode* writer_ = nullptr;     // who takes what it writes, if the types agree
};

}  // namespace detail
}  // namespace loopyard
