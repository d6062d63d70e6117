// C++ with threads, exceptions that cross them, thread-local destructors and the file system library.
#include <atomic>
#include <condition_variable>
#include <filesystem>
#include <fstream>
#include <future>
#include <iostream>
#include <queue>
#include <vector>

static std::atomic<int> unwound, ended;

struct Counts {
    std::atomic<int> &counter;
    ~Counts() { ++counter; }
};

static long descend(int depth, int job) {
    Counts frame{unwound};
    if (depth) return descend(depth - 1, job) + 1;
    if (job % 3 == 0) throw std::runtime_error("job " + std::to_string(job) + " failed");
    return job * job;
}

int main() {
    std::mutex mutex;
    std::condition_variable changed;
    std::queue<std::packaged_task<long()>> jobs;
    bool closed = false;
    std::vector<std::thread> pool;
    for (int i = 0; i < 4; i++)
        pool.emplace_back([&] {
            thread_local Counts thread{ended};
            for (;;) {
                std::unique_lock lock(mutex);
                changed.wait(lock, [&] { return closed || !jobs.empty(); });
                if (jobs.empty()) return;
                auto job = std::move(jobs.front());
                jobs.pop();
                lock.unlock();
                job();
            }
        });

    std::vector<std::future<long>> results;
    for (int job = 0; job < 200; job++) {
        std::lock_guard lock(mutex);
        results.push_back(jobs.emplace([job] { return descend(10, job); }).get_future());
        closed = job == 199;
        changed.notify_all();
    }
    for (auto &thread : pool) thread.join();

    std::filesystem::create_directories("a/b");
    std::ofstream log("a/b/log");
    for (auto &result : results) try {
        log << result.get() << '\n';
    } catch (const std::exception &error) {
        log << error.what() << '\n';
    }
    log.close();
    std::filesystem::copy("a", "c", std::filesystem::copy_options::recursive);
    std::cout << std::ifstream("c/b/log").rdbuf() << unwound << " frames, " << ended << " threads, "
              << std::filesystem::remove_all("a") << " removed\n";
}
