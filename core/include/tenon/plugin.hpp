/* For plugins in C++17: callbacks and tasks that throw. No exception may pass through Tenon. */
#ifndef TENON_PLUGIN_HPP
#define TENON_PLUGIN_HPP

#include <new>
#include <stdexcept>
#include <string>
#include <tenon/plugin.h>

namespace tenon
{

/* A failure with a status of your choice. Give the values at fault in @message. */
class Error : public std::runtime_error
{
  public:
    Error(TenonStatus code, const std::string &message) : std::runtime_error(message), status(code)
    {
    }

    TenonStatus status;
};

/* What check() throws. Tenon holds the message already. */
struct Failed {
    TenonStatus status;
};

/* TENON_TRY() as an exception: `tenon::check(tenon_set_shape(call, 0, rank, dims));`. */
inline void check(TenonStatus status)
{
    if (status != TENON_OK)
        throw Failed{status};
}

/* Yields the status that @work returns, or one for what it throws: OUT_OF_MEMORY for
 * std::bad_alloc, an Error's own, else PLUGIN_ERROR. @handle is any handle. Any thread. */
template <class Work> TenonStatus guard(const void *handle, Work &&work) noexcept
{
    try {
        return work();
    } catch (const Failed &failed) {
        return failed.status;
    } catch (const Error &error) {
        return tenon_fail(handle, error.status, "%s", error.what());
    } catch (const std::bad_alloc &error) {
        return tenon_fail(handle, TENON_OUT_OF_MEMORY, "%s", error.what());
    } catch (const std::exception &error) {
        return tenon_fail(handle, TENON_PLUGIN_ERROR, "it threw an exception: %s", error.what());
    } catch (...) {
        return tenon_fail(handle, TENON_PLUGIN_ERROR, "it threw what is no std::exception");
    }
}

/* @Callback under guard(), for any field that takes a handle first and returns a status:
 * `.run = tenon::guarded<my_run>`. A `span` or `destroy` cannot fail, so it must not throw. */
template <auto Callback, class Handle, class... Rest>
TenonStatus guarded(Handle *handle, Rest... rest) noexcept
{
    return guard(handle, [&] { return Callback(handle, rest...); });
}

/* tenon_parallel_for() with `void task(size_t begin, size_t end, size_t worker)`, which may throw.
 * Its failure is thrown again on this thread, as by check(). */
template <class Task> void parallel_for(const TenonCall *call, size_t n, size_t grain, Task task)
{
    auto work = [&](size_t begin, size_t end, size_t worker) {
        return guard(call, [&] {
            task(begin, end, worker);
            return TENON_OK;
        });
    };
    TenonTask relay = [](void *context, size_t begin, size_t end, size_t worker) {
        return (*static_cast<decltype(work) *>(context))(begin, end, worker);
    };

    check(tenon_parallel_for(call, n, grain, relay, &work));
}

} // namespace tenon

#endif
