#pragma once

namespace taskscope::detail {

template <class T>
class intrusive_list;

/// The base of a T that can be in one intrusive_list<T>.
template <class T>
class list_member {
  friend intrusive_list<T>;
  T* previous_ = nullptr;
  T* next_ = nullptr;
};

/// A doubly linked list that never allocates, for code that may not fail.
template <class T>
class intrusive_list {
 public:
  [[nodiscard]] bool empty() const noexcept { return first_ == nullptr; }

  // These return null past either end.
  [[nodiscard]] T* front() const noexcept { return first_; }
  [[nodiscard]] T* back() const noexcept { return last_; }
  [[nodiscard]] static T* next(const list_member<T>& member) noexcept { return member.next_; }
  [[nodiscard]] static T* previous(const list_member<T>& member) noexcept {
    return member.previous_;
  }

  /// A null `position` stands for the place before the first member.
  void insert_after(T* position, T& added) noexcept {
    T*& from_before = position != nullptr ? links(*position).next_ : first_;
    links(added).previous_ = position;
    links(added).next_ = from_before;
    (from_before != nullptr ? links(*from_before).previous_ : last_) = &added;
    from_before = &added;
  }

  void push_front(T& added) noexcept { insert_after(nullptr, added); }
  void push_back(T& added) noexcept { insert_after(last_, added); }

  void erase(T& removed) noexcept {
    const list_member<T>& own = links(removed);
    (own.previous_ != nullptr ? links(*own.previous_).next_ : first_) = own.next_;
    (own.next_ != nullptr ? links(*own.next_).previous_ : last_) = own.previous_;
  }

  /// Null if the list is empty.
  T* pop_front() noexcept {
    T* const removed = first_;
    if (removed != nullptr) erase(*removed);
    return removed;
  }

 private:
  static list_member<T>& links(T& member) noexcept { return member; }

  T* first_ = nullptr;
  T* last_ = nullptr;
};

}  // namespace taskscope::detail
