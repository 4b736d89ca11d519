#pragma once

namespace faults {

/// A program that takes requests of a service to each of their ends. It returns whether every one
/// that was accepted got one right answer, and only then lets out a fault that one of them met.
bool serve_requests();

}  // namespace faults
