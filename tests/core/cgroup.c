/* Reading the CPU quota, from copies of the kernel's files. This tests core/cgroup.c alone. */
#include <stdio.h>

#include "../../core/cgroup.h"
#include "support.h"

#define V2_MOUNT "30 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"

/* The count under a root that holds just these files: a path, its content, and so on. */
#define count_with(...) count_under(OPTIONS(__VA_ARGS__))

static size_t count_under(const char *const *files)
{
    g_autofree char *root = g_dir_make_tmp(NULL, NULL);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);

    for (; *files; files += 2) {
        char *path = g_build_filename(root, files[0], NULL);
        g_autofree char *folder = g_path_get_dirname(path);

        assert_int_equal(g_mkdir_with_parents(folder, 0700), 0);
        assert_true(g_file_set_contents(path, files[1], -1, NULL));
        g_ptr_array_add(paths, path);
    }

    size_t n_cpus = cgroup_n_cpus(root);

    for (guint i = 0; i < paths->len; i++)
        for (char *path = paths->pdata[i]; strlen(path) >= strlen(root) && remove(path) == 0;)
            *strrchr(path, '/') = '\0';
    return n_cpus;
}

static size_t count_with_cpu_max(const char *content)
{
    return count_with("proc/self/cgroup", "0::/\n", "proc/self/mountinfo", V2_MOUNT,
                      "sys/fs/cgroup/cpu.max", content);
}

TEST(a_quota_is_rounded_up_to_whole_cpus)
{
    assert_int_equal(count_with_cpu_max("200000 100000\n"), 2);
    assert_int_equal(count_with_cpu_max("250000 100000\n"), 3);
    assert_int_equal(count_with_cpu_max("1000 100000\n"), 1);
}

TEST(what_is_absent_or_garbled_is_no_quota)
{
    assert_int_equal(count_with_cpu_max("max 100000\n"), SIZE_MAX);
    assert_int_equal(count_with_cpu_max("100000 0\n"), SIZE_MAX);
    assert_int_equal(count_with_cpu_max("100000"), SIZE_MAX);
    assert_int_equal(count_with("other", ""), SIZE_MAX);
    assert_int_equal(
        count_with("proc/self/cgroup", "0::\n:\n", "proc/self/mountinfo", " - cgroup2 "), SIZE_MAX);
}

TEST(the_tightest_group_on_the_way_up_counts)
{
    assert_int_equal(count_with("proc/self/cgroup", "0::/a/b/c\n", "proc/self/mountinfo", V2_MOUNT,
                                "sys/fs/cgroup/a/b/c/cpu.max", "max 100000\n",
                                "sys/fs/cgroup/a/b/cpu.max", "800000 100000\n",
                                "sys/fs/cgroup/a/cpu.max", "300000 100000\n",
                                "sys/fs/cgroup/other/cpu.max", "100000 100000\n"),
                     3);
}

/* As in a container: the mount's top is the container's group, not the root. */
static size_t count_v1(const char *groups, const char *quota)
{
    const char *mounts =
        "40 30 0:31 /docker/7 /cg/cpuset ro - cgroup cgroup rw,cpuset\n"
        "41 30 0:32 /docker/7 /cg/cpu\\040time ro master:9 - cgroup cgroup rw,cpu,cpuacct\n";

    return count_with("proc/self/cgroup", groups, "proc/self/mountinfo", mounts,
                      "cg/cpuset/cpu.cfs_quota_us", "1\n", "cg/cpuset/cpu.cfs_period_us", "1\n",
                      "cg/cpu time/cpu.cfs_quota_us", quota, "cg/cpu time/cpu.cfs_period_us",
                      "50000\n");
}

TEST(version_1_is_read_where_the_cpu_controller_is_mounted)
{
    assert_int_equal(count_v1("5:cpuset:/docker/7\n4:cpu,cpuacct:/docker/7\n0::/\n", "200000\n"),
                     4);
    assert_int_equal(count_v1("4:cpu,cpuacct:/docker/7\n", "-1\n"), SIZE_MAX);
    assert_int_equal(count_v1("4:cpu,cpuacct:/docker/77\n", "200000\n"), SIZE_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_quota_is_rounded_up_to_whole_cpus),
        cmocka_unit_test(what_is_absent_or_garbled_is_no_quota),
        cmocka_unit_test(the_tightest_group_on_the_way_up_counts),
        cmocka_unit_test(version_1_is_read_where_the_cpu_controller_is_mounted),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
