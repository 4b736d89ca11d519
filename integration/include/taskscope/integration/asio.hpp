#pragma once

/// @file
/// A service's requests as Asio operations, for Boost.Asio or standalone Asio.
///
/// It uses the Asio that was included before it. If neither was, it takes Boost's if that is
/// installed, and else the standalone one. To choose, define `TASKSCOPE_USE_BOOST_ASIO` or
/// `TASKSCOPE_USE_STANDALONE_ASIO` first. Each file of a program may choose differently.

/// @cond
#if defined(TASKSCOPE_USE_BOOST_ASIO) && defined(TASKSCOPE_USE_STANDALONE_ASIO)
#error "Define only one of TASKSCOPE_USE_BOOST_ASIO and TASKSCOPE_USE_STANDALONE_ASIO."
#elif defined(TASKSCOPE_USE_BOOST_ASIO) || defined(TASKSCOPE_USE_STANDALONE_ASIO)
// The user has chosen.
#elif defined(BOOST_ASIO_DECL) && defined(ASIO_DECL)  // every header of an Asio defines its one
#error "Both Asios are included. Define TASKSCOPE_USE_BOOST_ASIO or TASKSCOPE_USE_STANDALONE_ASIO."
#elif defined(ASIO_DECL)
#define TASKSCOPE_USE_STANDALONE_ASIO
#elif __has_include(<boost/asio/post.hpp>)
#define TASKSCOPE_USE_BOOST_ASIO
#elif __has_include(<asio/post.hpp>)
#define TASKSCOPE_USE_STANDALONE_ASIO
#else
#error "<taskscope/integration/asio.hpp> needs Boost.Asio or standalone Asio on the include path."
#endif
/// @endcond

#ifdef TASKSCOPE_USE_STANDALONE_ASIO
#include <asio/associated_cancellation_slot.hpp>
#include <asio/associated_executor.hpp>
#include <asio/async_result.hpp>
#include <asio/execution.hpp>
#include <asio/executor_work_guard.hpp>
#include <asio/post.hpp>
#else
#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/associated_executor.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/execution.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#endif

#include <concepts>
#include <exception>
#include <memory>
#include <optional>
#include <source_location>
#include <taskscope/service.hpp>
#include <type_traits>
#include <utility>

namespace taskscope {

// A namespace for each Asio keeps the linker from taking one's code for the other's.
/// @cond
#ifdef TASKSCOPE_USE_STANDALONE_ASIO
inline namespace on_standalone_asio {
namespace asio_detail {
namespace asio = ::asio;
#else
inline namespace on_boost_asio {
namespace asio_detail {
namespace asio = ::boost::asio;
#endif

template <request_function F>
using result_of =
    std::remove_reference_t<decltype(std::declval<service&>().submit(std::declval<F>()).get())>;

// Asio passes a value even with an error, so there has to be an empty one.
template <subtask_result T>
struct completion {
  using value = std::conditional_t<std::default_initializable<T>, T, std::optional<T>>;
  using signature = void(std::exception_ptr, value);
};

template <>
struct completion<void> {
  using signature = void(std::exception_ptr);
};

template <request_function F>
using signature_for = typename completion<result_of<F>>::signature;

template <class Executor>
concept any_kind_of_executor =
    asio::execution::is_executor<Executor>::value || asio::is_executor<Executor>::value;

// Keeps the executor's context running while the result lives. An executor_work_guard is only for
// the older kind: it ends the work before it destroys its strand, whose context may be gone by
// then.
template <any_kind_of_executor Executor>
auto track_work(const Executor& executor) {
  if constexpr (asio::execution::is_executor<Executor>::value) {
    return asio::prefer(executor, asio::execution::outstanding_work.tracked);
  } else {
    return asio::make_work_guard(executor);
  }
}

// Takes one request's outcome to its handler. The handler cannot simply be part of `done`, since a
// submit() that throws destroys that.
template <subtask_result T, std::move_constructible Handler>
class operation {
 public:
  explicit operation(Handler handler)
      : work_(track_work(asio::get_associated_executor(handler))), handler_(std::move(handler)) {}

  template <request_function F>
  static void start(Handler handler, service& target, request_options settings, F fn,
                    std::source_location where) {
    // The slot is filled first: once the request is submitted, another thread may clear it.
    const auto accepted = cancel_on_signal(handler);
    auto self = std::make_shared<operation>(std::move(handler));
    try {
      const ticket<void> request = target.submit(
          std::move(settings), std::move(fn),
          [self](outcome<T>&& ended) mutable {
            self->keep(std::move(ended));
            post_completion(std::move(self));
          },
          where);
      if (accepted) *accepted = request;
    } catch (...) {
      self->error_ = std::current_exception();
      post_completion(std::move(self));
    }
  }

 private:
  // Returns the place for the ticket that a signal cancels, or null if the handler has no slot.
  static std::shared_ptr<std::optional<ticket<void>>> cancel_on_signal(const Handler& handler) {
    auto slot = asio::get_associated_cancellation_slot(handler);
    if (!slot.is_connected()) return nullptr;
    auto accepted = std::make_shared<std::optional<ticket<void>>>();
    slot.assign([accepted](asio::cancellation_type type) {
      // `total` asks for no side effects, which a function that has begun cannot promise.
      constexpr auto obeyed = asio::cancellation_type::terminal | asio::cancellation_type::partial;
      if (*accepted && (type & obeyed) != asio::cancellation_type::none) (*accepted)->cancel();
    });
    return accepted;
  }

  void keep(outcome<T>&& ended) noexcept try {
    error_ = ended.error();
    if constexpr (!std::is_void_v<T>) {
      if (!error_) value_.emplace(std::move(ended).get());
    }
  } catch (...) {
    error_ = std::current_exception();
  }

  static void post_completion(std::shared_ptr<operation> self) {
    // The handler may be over before post() returns, and the context must last until it has.
    [[maybe_unused]] const auto work = std::move(self->work_);
    const auto executor = asio::get_associated_executor(self->handler_);
    asio::post(executor, [self = std::move(self)] { self->call_handler(); });
  }

  void call_handler() {
    // A local, so that it is destroyed on its executor, whichever thread lets go of `this` last.
    Handler handler = std::move(handler_);
    auto slot = asio::get_associated_cancellation_slot(handler);
    if (slot.is_connected()) slot.clear();
    if constexpr (std::is_void_v<T>) {
      std::move(handler)(std::move(error_));
    } else {
      using value = typename completion<T>::value;
      std::move(handler)(std::move(error_), value_ ? value(std::move(*value_)) : value());
    }
  }

  decltype(track_work(std::declval<asio::associated_executor_t<Handler>>())) work_;
  Handler handler_;
  std::exception_ptr error_;
  std::optional<std::conditional_t<std::is_void_v<T>, std::nullptr_t, T>> value_;
};

}  // namespace asio_detail
/// @endcond

/// An Asio completion token that can take the result of an F. For a result T the signature is
/// `void(std::exception_ptr, T)`, with `T()` beside an error. It has no T for void, and has
/// `std::optional<T>` for a T without a default constructor.
template <class Token, class F>
concept completion_token_for_request =
    asio_detail::asio::completion_token_for<Token, asio_detail::signature_for<F>>;

/// Submits `fn` as service::submit() does, and completes `token` with the outcome.
///
/// The handler is called once, on its associated executor and never inside this call. Whatever
/// submit() would throw, such as rejected_error, goes to the handler. The executor has outstanding
/// work until then, and its context must not be destroyed before the request has ended.
///
/// Terminal and partial cancellation cancel the request. The handler is still called only once
/// `fn` is over, so `fn` may borrow from a coroutine that awaits it.
///
/// g++ 12.2 miscompiles braced options, and captures by value, inside any `co_await` expression.
/// Give the options and `fn` names first.
template <request_function F, completion_token_for_request<F> Token>
auto async_submit(service& target, request_options settings, F&& fn, Token&& token,
                  std::source_location where = std::source_location::current()) {
  return asio_detail::asio::async_initiate<Token, asio_detail::signature_for<F>>(
      [&target, where](auto handler, request_options options, std::decay_t<F> function) {
        asio_detail::operation<asio_detail::result_of<F>, decltype(handler)>::start(
            std::move(handler), target, std::move(options), std::move(function), where);
      },
      token, std::move(settings), std::forward<F>(fn));
}

/// With the default options.
template <request_function F, completion_token_for_request<F> Token>
auto async_submit(service& target, F&& fn, Token&& token,
                  std::source_location where = std::source_location::current()) {
  return taskscope::async_submit(target, request_options{}, std::forward<F>(fn),
                                 std::forward<Token>(token), where);
}

/// @cond
}  // inline namespace
/// @endcond
}  // namespace taskscope
