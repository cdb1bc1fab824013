#include "tools/control/fault_routes.hpp"

#include <algorithm>
#include <array>

#include "actors/cluster/cluster.hpp"
#include "actors/cluster/fault_options.hpp"
#include "tools/control/body.hpp"

namespace understudy {
namespace {

using Form = FaultOption::Form;

std::string key_of(const FaultOption& option) {
  std::string key(option.name);
  std::ranges::replace(key, '-', '_');
  return key;
}

const FaultOption& option_of(const std::string& key) {
  std::vector<std::string> keys;
  for (const auto& option : fault_options()) {
    if (keys.emplace_back(key_of(option)) == key || option.name == key) return option;
  }
  const std::vector<std::string_view> names(keys.begin(), keys.end());
  throw std::invalid_argument(fmt::format("unknown key {}{}", quote(key), suggestion(key, names)));
}

void read_option(Fault& fault, const std::string& key, const Json& value) {
  const auto& option = option_of(key);
  if (value.is_null()) return;
  if (option.form == Form::flag) {
    if (!value.is_boolean()) throw std::invalid_argument(quote(key) + " must be true or false");
    if (value == true) option.set(fault, "");
    return;
  }
  if (!value.is_string() && (option.form != Form::number || !value.is_number())) {
    throw std::invalid_argument(quote(key) + (option.form == Form::number ? " must be a number" : " must be a string"));
  }
  try {
    option.set(fault, value.is_string() ? value.get<std::string>() : value.dump());
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(key + ": " + error.what());
  }
}

Fault read_fault(const std::string& body) {
  const auto object = Json::parse(body, nullptr, false);
  if (!object.is_object()) throw std::invalid_argument("the body must be a JSON object");
  if (!object.contains("kind") || !object.at("kind").is_string()) {
    throw std::invalid_argument(R"('kind' is required, such as "kill")");
  }
  Fault fault{.kind = parse_fault_kind(object.at("kind").get<std::string>())};
  for (const auto& [key, value] : object.get_ref<const Json::object_t&>()) {
    if (key != "kind") read_option(fault, key, value);
  }
  return fault;
}

void add_ends(Json& object, const AppliedFault& fault) {
  object["nodes"] = nodes_json(fault.nodes);
  if (!fault.peers.empty()) object["peers"] = nodes_json(fault.peers);
}

Task<ControlResponse> heal_faults(Script& script, std::optional<FaultId> id, const ControlRequest& request) {
  const bool discard = Body(request.body.empty() ? "{}" : request.body, {"discard"}).flag("discard");
  std::string refusal;
  try {
    const auto healed = co_await heal(script, id, discard);
    Json answer;
    answer["healed"] = faults_json(healed);
    co_return respond(answer);
  } catch (const ClusterError& error) {
    refusal = error.what();
  }
  const auto faults = co_await fault_history(script);
  const auto is_meant = [id](const AppliedFault& fault) { return fault.id == id && fault.in_force(); };
  co_return error_response(!id || std::ranges::any_of(faults, is_meant) ? 409 : 404, refusal);
}

}  // namespace

Json nodes_json(const std::vector<NodeId>& nodes) {
  auto list = Json::array();
  for (const auto node : nodes) {
    list.push_back(raw(node) < 0 ? Json(node_name(node)) : Json(raw(node)));
  }
  return list;
}

std::vector<NodeId> nodes_from_json(const Json& list) {
  std::vector<NodeId> nodes;
  for (const auto& node : list) {
    nodes.push_back(node.is_number() ? NodeId{node.get<std::int32_t>()} : parse_node_name(node.get<std::string>()));
  }
  return nodes;
}

Json faults_json(const std::vector<AppliedFault>& faults) {
  auto list = Json::array();
  for (const auto& fault : faults) {
    auto& object = list.emplace_back();
    object["id"] = raw(fault.id);
    object["kind"] = fault_name(fault.kind);
    add_ends(object, fault);
    if (fault.fault.one_way) object["one_way"] = true;
    object["text"] = fault.text();
    object["fired"] = fault.fired;
    object["in_force"] = fault.in_force();
  }
  return list;
}

std::string fault_body(const Fault& fault) {
  Json body;
  body["kind"] = fault_name(fault.kind);
  for (const auto& option : fault_options()) {
    if (const auto text = option.get(fault))
      body[key_of(option)] = option.form == Form::flag ? Json(true) : Json(*text);
  }
  return json_text(body);
}

Task<ControlResponse> get_fault_kinds(Script& /*script*/, const ControlRequest& /*request*/) {
  constexpr std::array<std::string_view, 4> form_names{"positional", "flag", "number", "text"};
  Json answer;
  for (const auto& kind : fault_kinds()) {
    auto& object = answer["kinds"].emplace_back();
    object["name"] = kind.name;
    object["help"] = kind.help;
    for (const auto& option : fault_options()) {
      if (!option.fits(parse_fault_kind(kind.name))) continue;
      auto& described = object["options"].emplace_back();
      described["key"] = key_of(option);
      described["word"] = option.word();
      described["form"] = form_names.at(raw(option.form));
      described["placeholder"] = option.placeholder;
      described["help"] = option.help;
    }
  }
  co_return respond(answer);
}

Task<ControlResponse> get_faults(Script& script, const ControlRequest& /*request*/) {
  const auto faults = co_await fault_history(script);
  Json answer;
  answer["faults"] = faults_json(faults);
  co_return respond(answer);
}

Task<ControlResponse> post_fault(Script& script, const ControlRequest& request) {
  const auto fault = read_fault(request.body);
  const auto applied = co_await inject_fault(script, fault);
  Json answer;
  answer["id"] = raw(applied.id);
  add_ends(answer, applied);
  co_return respond(answer);
}

Task<ControlResponse> delete_faults(Script& script, const ControlRequest& request) {
  return heal_faults(script, std::nullopt, request);
}

Task<ControlResponse> delete_fault(Script& script, const ControlRequest& request) {
  const auto text = request.path.substr(request.path.rfind('/') + 1);
  const auto id = parse_number<std::int64_t>(text);
  if (!id) throw std::invalid_argument(quote(text) + " is not the id of a fault");
  return heal_faults(script, FaultId{*id}, request);
}

}  // namespace understudy
