/* For hosts: saving a model as an engine file, and replacing its weights. Any thread.
 *
 * An engine holds a model's graph as it was given, its options, and its packed weights. It is read
 * like any model, by tenon_model_load() or tenon_graph_load() and their kin. Such a graph carries
 * the options, which apply before yours wherever it is compiled, inferred or profiled.
 *
 * Packs that another CPU, or another build of Tenon or of a plugin, has made are made anew, with a
 * warning. Damage fails with CORRUPT_ENGINE: on loading, or for a weight that only its packs have
 * stood for so far, in the call that first reads it. */
#ifndef TENON_ENGINE_H
#define TENON_ENGINE_H

#include <tenon/model.h>

/* Saves @model with the packs that its sessions have asked for, so run it first on the shapes that
 * matter. If there are none yet, it is planned with each open dim as 1. @path is replaced as by
 * tenon_graph_save(). Fails with FILE_ERROR, CORRUPT_ENGINE or OUT_OF_MEMORY.
 *
 *   packs=on|off   `off` leaves them out: a smaller file, for CPUs of another kind; default: on */
TENON_API TENON_MUST_USE TenonStatus tenon_model_save(TenonModel *model, const char *path,
                                                      const char *const *options);

/* Likewise to memory. Free @out_bytes with tenon_free(). */
TENON_API TENON_MUST_USE TenonStatus tenon_model_save_memory(TenonModel *model,
                                                             const char *const *options,
                                                             void **out_bytes, size_t *out_n_bytes);

/* Weight @index, for its name and type; NULL past the last. Weights are the named constants that
 * the graph read before any transform or rewrite. @model owns it. */
TENON_API const TenonOperand *tenon_model_weight(const TenonModel *model, size_t index);

/* A copy of weight @name, to change as you like and to free with tenon_value_free(). Fails with
 * NOT_FOUND, also if several have that name, or with CORRUPT_ENGINE or OUT_OF_MEMORY. */
TENON_API TENON_MUST_USE TenonStatus tenon_model_copy_weight(const TenonModel *model,
                                                             const char *name,
                                                             TenonValue **out_value);

/* Makes the model that @model would be with a copy of @values[i] as weight @names[i]. The two share
 * the weights and packs that this leaves alone; @model and its sessions go on as they were. Fails
 * with REFIT_MISMATCH for a wrong or repeated name or another type or shape, or as compiling does.
 */
TENON_API TENON_MUST_USE TenonStatus tenon_model_refit(const TenonModel *model, size_t n_weights,
                                                       const char *const *names,
                                                       const TenonValue *const *values,
                                                       TenonModel **out_model);

#endif
