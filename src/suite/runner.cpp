#include "src/suite/runner.hpp"

#include <algorithm>

#include "collectives/backends.hpp"
#include "runtime/core/text.hpp"
#include "runtime/core/wire.hpp"

namespace podbench {
namespace {

/// The same on all ranks that take part.
std::string activity_of(const Stage& stage, const Case& planned) {
  std::vector<std::string> parts{"group=" + stage.groups.kind};
  for (const Field& param : planned.params) parts.push_back(param.name + "=" + to_text(param.value));
  return fmt::format("{} ({})", stage.benchmark, join(parts, " "));
}

}  // namespace

Runner::Runner(const Job& job, PhaseLog& phases, TraceWriter* trace, Observer observer)
    : job_(job), phases_(phases), trace_(trace), observer_(std::move(observer)) {}

Runner::~Runner() = default;

void Runner::run(const Plan& plan, std::vector<Finding> findings, const Earlier& earlier) {
  const auto keep = earlier.is_whole ? &Runner::share : &Runner::commit;
  if (earlier.is_whole) findings.clear();
  const RankRecord& old = earlier.record;
  if (earlier.exists) share({.spans = old.spans, .findings = old.findings, .facts = old.facts}, false);
  if (!earlier.is_whole) phases_.time("discover", [&] { job_.world.agree([&] { witness_.emplace(job_, plan); }); });
  Facts facts = witness_ ? witness_->opening() : Facts();
  (this->*keep)({.findings = std::move(findings), .facts = facts}, false);
  facts.insert(facts.end(), old.facts.begin(), old.facts.end());
  stream_ = job_.device->make_stream();
  for (const Stage& stage : plan) {
    if (!stage.unfold) {
      run_stage(stage, earlier);
      continue;
    }
    source_ = stage.unfold(stage, job_, facts);
    while (const std::optional<Stage> next = source_->next(std::exchange(last_stage_, {}))) run_stage(*next, earlier);
    source_.reset();
  }
  phases_.watchdog().begin("shut-down");
  disconnect();
  transport_.reset();
  (this->*keep)({.finished = true, .facts = witness_ ? witness_->closing() : Facts()}, false);
}

void Runner::run_stage(const Stage& stage, const Earlier& earlier) {
  std::size_t index = 0;
  for (; index < stage.cases.size() && step_ < earlier.steps; ++index) replay_step(earlier);
  if (index > 0 && index == stage.cases.size()) return;
  provide_communicator(stage);
  open_rig(stage);
  for (; index < stage.cases.size(); ++index) run_case(stage, index);
  rig_.reset();
  sides_.clear();
}

void Runner::provide_communicator(const Stage& stage) {
  const bool follows_other_work = std::exchange(last_benchmark_, stage.benchmark) != stage.benchmark;
  if (stage.alone) {
    if (!groups_.groups.empty()) phases_.time("connect", [&] { disconnect(); });
  } else if (stage.groups != groups_ || (follows_other_work && stage.needs_all_memory)) {
    connect(stage.groups);
  }
}

void Runner::replay_step(const Earlier& earlier) {
  phases_.watchdog().begin("resuming");
  const std::vector<Measurement>& kept = earlier.record.measurements;
  RankRecord batch;
  for (; replayed_ < kept.size() && kept[replayed_].step == step_; ++replayed_) {
    batch.measurements.push_back(kept[replayed_]);
  }
  ++step_;
  share(std::move(batch), true);
}

void Runner::disconnect() {
  job_.world.barrier();
  communicator_.reset();
  active_.reset();
  groups_ = {};
}

void Runner::connect(const GroupSet& groups) {
  if (!transport_) transport_ = open_transport(job_, phases_);
  phases_.time("connect", [&] {
    disconnect();
    groups_ = groups;
    const std::optional<int> index = groups.index_of(job_.world.rank());
    active_ = job_.world.split(index ? std::optional(0) : std::nullopt);
    communicator_ = transport_->connect(job_.world.split(index));
  });
}

void Runner::open_rig(const Stage& stage) {
  phases_.time("allocate", [&] {
    job_.world.agree([&] {
      if (stage.alone || active_)
        rig_ = stage.open({*job_.device, *stream_, stage.alone ? nullptr : transport_.get(), job_.world.rank()});
    });
    if (rig_ && !stage.alone) rig_->attach(*communicator_);
  });
  std::vector<Communicator*> sides;
  for (const GroupSet& groups : stage.side_groups) {
    phases_.time("connect", [&] { sides_.push_back(connect_side(groups)); });
    sides.push_back(sides_.back().get());
  }
  if (rig_) rig_->attach_sides(sides);
}

std::unique_ptr<Communicator> Runner::connect_side(const GroupSet& groups) const {
  if (groups.groups.empty()) return nullptr;
  for (const GroupSet::Group& group : groups.groups) {
    const auto own = std::ranges::find(group.ranks, job_.world.rank());
    if (own != group.ranks.end())
      return transport_->connect(job_.world.split(group.index, narrow<int>(own - group.ranks.begin())));
  }
  return transport_->connect(job_.world.split(std::nullopt));
}

void Runner::measure_together(const Case& planned, std::size_t index, Measurement& measurement) {
  Sampler sampler(job_, *stream_, phases_.watchdog());
  // On mixed GPUs only some ranks may know of a reason, and the rest must not start without them.
  measurement.skipped = job_.world.max(planned.skip_reason.empty() ? 0 : 1) > 0;
  if (measurement.skipped) {
    if (measurement.note.empty()) measurement.note = "another rank's device cannot run it";
  } else if (active_) {
    benchmark_ = rig_->benchmark(index);
    sampler.measure(*benchmark_, planned.sampling, *active_, measurement, planned.samples_only);
  } else {
    sampler.sit_out(planned.sampling);
  }
}

void Runner::measure_alone(const Case& planned, std::size_t index, Measurement& measurement) {
  try {
    if (planned.skip_reason.empty()) benchmark_ = rig_->benchmark(index);
  } catch (const Unsupported& reason) {
    measurement.note = reason.what();
  }
  measurement.skipped = !benchmark_;
  // All cards start together, so that they compete for power, cooling and PCIe as they would in a real job.
  job_.world.barrier();
  if (benchmark_) Sampler(job_, *stream_, phases_.watchdog()).measure_alone(*benchmark_, planned.sampling, measurement);
  // A rank that skipped waits as long as the others run.
  phases_.watchdog().progress(measurement.skipped ? planned.sampling.seconds : 0);
}

void Runner::measure_steps(const Stage& stage, const Case& planned, Measurement& measurement) {
  Sampler sampler(job_, *stream_, phases_.watchdog());
  // Not through measure_together(), whose vote on skipping the ranks at work do not hold.
  if (!rig_) return sampler.sit_out(planned.sampling);
  const Team& active = stage.alone ? job_.world : active_.value();
  step_spans_ = sampler.measure_steps(*rig_->stepped(), planned.sampling, active, measurement);
}

void Runner::run_case(const Stage& stage, std::size_t index) {
  const Case& planned = stage.cases[index];
  const Fields params = params_of(stage, planned, stage.groups.index_of(job_.world.rank()).value_or(0));
  Measurement measurement{.id = measurement_id(stage.benchmark, params),
                          .step = step_++,
                          .benchmark = stage.benchmark,
                          .params = params.to_json(),
                          .note = planned.skip_reason};
  phases_.watchdog().begin(rig_ ? activity_of(stage, planned) : "sitting out " + stage.benchmark);
  if (planned.sampling.slow_step_s > 0) {
    measure_steps(stage, planned, measurement);
  } else if (stage.alone) {
    measure_alone(planned, index, measurement);
  } else {
    measure_together(planned, index, measurement);
  }
  job_.world.barrier();
  benchmark_.reset();
  RankRecord batch{.facts = witness_->after_step(measurement.step)};
  if (rig_) batch.measurements.push_back(std::move(measurement));
  commit(std::move(batch), true);
}

void Runner::commit(RankRecord batch, bool is_step) {
  phases_.watchdog().begin("writing the trace");
  batch.steps = step_;
  batch.spans = phases_.take(job_.clock);
  const std::size_t phases = batch.spans.size();
  std::ranges::move(std::exchange(step_spans_, {}), std::back_inserter(batch.spans));
  job_.world.agree([&] {
    const std::lock_guard lock(phases_.watchdog().records());
    trace_->commit(batch);
  });
  batch.spans.resize(phases);  // Rank 0 has no use for the rest.
  share(std::move(batch), is_step);
}

void Runner::share(RankRecord batch, bool is_step) {
  batch.identity = job_.self();
  if (source_) {
    std::ranges::copy(batch.measurements, std::back_inserter(last_stage_.measurements));
    std::ranges::copy(batch.facts, std::back_inserter(last_stage_.facts));
  }
  std::vector<RankRecord> batches;
  for (const std::string& bytes : job_.world.gather(pack(batch))) batches.push_back(unpack(bytes));
  job_.world.agree([&] {
    const std::lock_guard lock(phases_.watchdog().records());
    if (job_.world.leads()) observer_(batches, is_step);
  });
}

}  // namespace podbench
