// A C++ host: runs a model of one float input on 0, 1, 2... and prints its first output.
//
// Usage: host MODEL
#include <iostream>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <vector>

#include <tenon/tenon.h>

static void check(TenonStatus status)
{
    if (status != TENON_OK)
        throw std::runtime_error(tenon_error_message());
}

// Calls a function whose last argument yields a handle, and owns that handle.
template <typename T, typename Make, typename... Arguments>
static auto own(void (*free)(T *), Make make, Arguments... arguments)
{
    T *handle;

    check(make(arguments..., &handle));
    return std::unique_ptr<T, void (*)(T *)>(handle, free);
}

static void run(const char *path)
{
    auto runtime = own(tenon_runtime_free, tenon_runtime_new, nullptr);
    auto model = own(tenon_model_free, tenon_model_load, runtime.get(), path, nullptr);
    auto session = own(tenon_session_free, tenon_session_new, model.get(), nullptr);
    const TenonOperand *input = tenon_model_graph(model.get())->inputs[0];
    std::vector<float> elements(input->type->n_elements);
    TenonTensor x{};

    std::iota(elements.begin(), elements.end(), 0.0F);
    x.struct_size = sizeof x;
    x.dtype = TENON_F32;
    x.rank = input->type->rank;
    x.dims = input->type->dims;
    x.data = elements.data();
    check(tenon_session_bind(session.get(), input->name, &x));
    check(tenon_session_run(session.get()));

    const TenonTensor *y = tenon_session_output(session.get(), 0);

    for (size_t i = 0; i < y->n_elements; i++)
        std::cout << static_cast<const float *>(y->data)[i] << '\n';
}

int main(int argc, char **argv)
{
    try {
        run(argc == 2 ? argv[1] : throw std::runtime_error("usage: host MODEL"));
    } catch (const std::exception &error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
    return 0;
}
