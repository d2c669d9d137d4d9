/* All that a host includes: load a model, bind inputs, run, read outputs.
 *
 * A Runtime holds the plugins and threads, a Model is a compiled graph, and a Session runs it.
 * Each keeps alive what it was made from, so they may be freed in any order; freeing NULL does
 * nothing. Options are NULL, or a NULL-terminated list of "key=value" strings, in which an unknown
 * key is an error. Strings and options that you pass in are not needed after the call. After a
 * failure, an `out_` pointer is NULL. */
#ifndef TENON_TENON_H
#define TENON_TENON_H

#include <tenon/catalog.h>
#include <tenon/engine.h>
#include <tenon/model.h>
#include <tenon/runtime.h>
#include <tenon/session.h>

#endif
