/* A C++ operator that throws what its attribute `what` asks for. */
#include <tenon/plugin.hpp>

static TenonStatus throw_run(TenonCall *call)
{
    switch (tenon_attr(call, "what")->i) {
    case 0:
        throw tenon::Error(TENON_INVALID_DATA, "my words");
    case 1:
        throw std::bad_alloc();
    case 2:
        throw 7;
    default:
        tenon::parallel_for(call, 100, 1, [](size_t begin, size_t end, size_t) {
            if (begin <= 90 && 90 < end)
                throw std::out_of_range("item 90");
        });
        return TENON_OK;
    }
}

static const TenonOp thrower = {
    TENON_OP_INIT,
    .domain = "acme",
    .name = "Throw",
    .attributes = "what: int",
    .infer = tenon::guarded<tenon_infer_like_input>,
    .run = tenon::guarded<throw_run>,
};

TENON_PLUGIN("throwing", &thrower)
