/* What is known on load of a list that the model computes from shapes, while some dims are open.
 * With it, one open dim does not hide all the others from inference and from the rewrites. */
#pragma once

#include <tenon/plugin.h>

/* An `expand` for Gather: a constant, if all that it picks are known dims. */
TenonStatus expand_known_dims(TenonCall *call, TenonGraph *patch);

/* An `expand` for Reshape: one with a constant shape, if each open dim stays where it is. */
TenonStatus expand_fixed_reshape(TenonCall *call, TenonGraph *patch);
