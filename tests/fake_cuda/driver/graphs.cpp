// Graphs, and the running of any work whose order is only partly fixed.
#include <algorithm>

#include "driver.h"

namespace {

struct NodeHandle : Object {
    Handle graph;
    size_t number;
};

struct GraphExec : Object {
    Handle graph;
    std::shared_ptr<const std::vector<Node>> nodes;
};

// Knows, while some nodes run, which of them made each launch and which of them come before which.
class History {
public:
    History(const std::vector<Node>& nodes, const Unordered& outside)
        : nodes(nodes), outside(outside), first_launch(launch_count + 1), ancestors(nodes.size()) {}

    void run(size_t number) {
        std::vector<u64>& before = ancestors[number];
        before.resize(nodes.size() / 64 + 1);
        for (size_t earlier : nodes[number].after) {
            for (size_t word = 0; word < before.size(); word++) before[word] |= ancestors[earlier][word];
            before[earlier / 64] |= u64(1) << earlier % 64;
        }
        nodes[number].work([&](u32 launch) {
            if (launch < first_launch) return outside(launch);
            size_t maker = makers.at(launch - first_launch);
            return !(before[maker / 64] >> maker % 64 & 1);
        });
        makers.resize(launch_count + 1 - first_launch, number);
    }

private:
    const std::vector<Node>& nodes;
    const Unordered& outside;
    u32 first_launch;
    std::vector<std::vector<u64>> ancestors;
    std::vector<size_t> makers;
};

size_t take_next(std::vector<size_t>& ready) {
    auto next = ready.begin() + random_number() % ready.size();
    if (settings().order == Order::forward) next = std::min_element(ready.begin(), ready.end());
    if (settings().order == Order::reverse) next = std::max_element(ready.begin(), ready.end());
    size_t number = *next;
    ready.erase(next);
    return number;
}

std::vector<size_t> schedule(const std::vector<Node>& nodes) {
    std::vector<std::vector<size_t>> followers(nodes.size());
    std::vector<size_t> waiting_for(nodes.size()), ready, order;
    for (size_t number = 0; number < nodes.size(); number++) {
        for (size_t earlier : nodes[number].after) followers[earlier].push_back(number);
        waiting_for[number] = nodes[number].after.size();
        if (!waiting_for[number]) ready.push_back(number);
    }
    while (!ready.empty()) {
        order.push_back(take_next(ready));
        for (size_t follower : followers[order.back()])
            if (--waiting_for[follower] == 0) ready.push_back(follower);
    }
    if (order.size() < nodes.size()) fail(INVALID_VALUE, "the graph has a cycle");
    return order;
}

size_t node_number(Handle graph, Handle node) {
    auto found = object<NodeHandle>(node);
    if (found->graph != graph) fail(INVALID_VALUE, "the node belongs to another graph");
    return found->number;
}

void add_edge(Handle graph, Handle from, size_t to) {
    std::vector<size_t>& after = object<Graph>(graph)->nodes[to].after;
    size_t earlier = node_number(graph, from);
    if (std::count(after.begin(), after.end(), earlier)) fail(INVALID_VALUE, "a dependency is given twice");
    after.push_back(earlier);
}

void add_node(Handle* handle, Handle graph, const Handle* dependencies, size_t count, Work work) {
    auto node = std::make_shared<NodeHandle>();
    node->context = context().context;
    node->graph = graph;
    node->number = object<Graph>(graph)->nodes.size();
    object<Graph>(graph)->nodes.push_back({std::move(work), {}});
    for (size_t i = 0; i < count; i++) add_edge(graph, dependencies[i], node->number);
    *handle = keep(node);
}

Work graph_work(std::shared_ptr<const std::vector<Node>> nodes) {
    return [nodes](const Unordered& outside) { run_nodes(*nodes, outside); };
}

void cuGraphCreate(Handle* handle, u32 flags) {
    if (flags) fail(INVALID_VALUE, "the flags must be 0");
    *handle = keep(std::make_shared<Graph>());
}
OFFER(cuGraphCreate)

void cuGraphDestroy(Handle handle) {
    object<Graph>(handle);
    forget(handle);
}
OFFER(cuGraphDestroy)

void cuGraphAddEmptyNode(Handle* node, Handle graph, const Handle* after, size_t count) {
    add_node(node, graph, after, count, [](const Unordered&) {});
}
OFFER(cuGraphAddEmptyNode)

void cuGraphAddKernelNode(Handle* node, Handle graph, const Handle* after, size_t count,
                          const KernelParameters* launch) {
    add_node(node, graph, after, count, launch_work(*launch));
}
OFFER(cuGraphAddKernelNode)

void cuGraphAddMemcpyNode(Handle* node, Handle graph, const Handle* after, size_t count, const CopyParameters* copy,
                          Handle owner) {
    object<Context>(owner);
    add_node(node, graph, after, count, copy_work(*copy));
}
OFFER(cuGraphAddMemcpyNode)

void cuGraphAddMemsetNode(Handle* node, Handle graph, const Handle* after, size_t count, const MemsetParameters* fill,
                          Handle owner) {
    object<Context>(owner);
    add_node(node, graph, after, count, memset_work(*fill));
}
OFFER(cuGraphAddMemsetNode)

struct HostParameters {
    void (*function)(void*);
    void* argument;
};

void cuGraphAddHostNode(Handle* node, Handle graph, const Handle* after, size_t count, const HostParameters* host) {
    add_node(node, graph, after, count, [call = *host](const Unordered&) { call.function(call.argument); });
}
OFFER(cuGraphAddHostNode)

void cuGraphAddChildGraphNode(Handle* node, Handle graph, const Handle* after, size_t count, Handle child) {
    add_node(node, graph, after, count, graph_work(std::make_shared<std::vector<Node>>(object<Graph>(child)->nodes)));
}
OFFER(cuGraphAddChildGraphNode)

void add_dependencies(Handle graph, const Handle* from, const Handle* to, size_t count) {
    for (size_t i = 0; i < count; i++) add_edge(graph, from[i], node_number(graph, to[i]));
}
OFFER_AS("cuGraphAddDependencies", 0, add_dependencies)

void add_dependencies_with_data(Handle graph, const Handle* from, const Handle* to, const u64* data, size_t count) {
    if (data && std::any_of(data, data + count, std::identity())) fail(NOT_SUPPORTED, "unknown kind of edge");
    add_dependencies(graph, from, to, count);
}
OFFER_AS("cuGraphAddDependencies", 12030, add_dependencies_with_data)

void cuGraphInstantiateWithFlags(Handle* handle, Handle graph, u64 flags) {
    if (flags) fail(NOT_SUPPORTED, "unknown flags");
    auto exec = std::make_shared<GraphExec>();
    exec->context = context().context;
    exec->graph = graph;
    exec->nodes = std::make_shared<std::vector<Node>>(object<Graph>(graph)->nodes);
    schedule(*exec->nodes);
    *handle = keep(exec);
}
OFFER(cuGraphInstantiateWithFlags)

// Launches that are already queued keep the nodes that they had.
void cuGraphExecKernelNodeSetParams(Handle handle, Handle node, const KernelParameters* launch) {
    auto exec = object<GraphExec>(handle);
    object<Graph>(exec->graph);
    auto nodes = std::make_shared<std::vector<Node>>(*exec->nodes);
    (*nodes)[node_number(exec->graph, node)].work = launch_work(*launch);
    exec->nodes = nodes;
}
OFFER(cuGraphExecKernelNodeSetParams)

void cuGraphUpload(Handle handle, Handle) { object<GraphExec>(handle); }
OFFER(cuGraphUpload)

void cuGraphLaunch(Handle handle, Handle stream) {
    if (is_capturing(stream)) fail(STREAM_CAPTURE_UNSUPPORTED, "a graph cannot be launched into a capture");
    submit(stream, graph_work(object<GraphExec>(handle)->nodes));
}
OFFER(cuGraphLaunch)

void cuGraphExecDestroy(Handle handle) {
    object<GraphExec>(handle);
    forget(handle);
}
OFFER(cuGraphExecDestroy)

}  // namespace

void run_nodes(const std::vector<Node>& nodes, const Unordered& outside) {
    History history(nodes, outside);
    for (size_t number : schedule(nodes)) settings().races ? history.run(number) : nodes[number].work(outside);
}
