import org.apache.mesos.v1.Protos.FrameworkID;
import org.apache.mesos.v1.Protos.Offer;
import org.apache.mesos.v1.Protos.TaskInfo;
import org.apache.mesos.v1.Protos.TaskState;
import org.apache.mesos.v1.Protos.TaskStatus;
import org.apache.mesos.v1.scheduler.Protos.Call;
import org.apache.mesos.v1.scheduler.Protos.Event;
import org.apache.mesos.v1.scheduler.Scheduler;
import org.apache.mesos.v1.scheduler.V1Mesos;

/** OverV1 MASTER: runs `id -un` through V1Mesos, on its second connection. */
public final class OverV1 {
    private final Callbacks heard = new Callbacks();
    private final V1Mesos mesos;
    private FrameworkID id;

    private OverV1(String master) {
        mesos = new V1Mesos(heard.as(Scheduler.class), master);
    }

    private Call.Builder call(Call.Type type) {
        Call.Builder call = Call.newBuilder().setType(type);
        return id == null ? call : call.setFrameworkId(id);
    }

    private void subscribe() throws Exception {
        heard.take("connected", Object.class);
        Call.Builder call = call(Call.Type.SUBSCRIBE);
        call.getSubscribeBuilder().getFrameworkInfoBuilder().setUser("alice").setName("v1")
            .setFailoverTimeout(60);
        if (id == null) {
            call.getSubscribeBuilder().addSuppressedRoles("*");
        } else {
            call.getSubscribeBuilder().getFrameworkInfoBuilder().setId(id);
        }
        mesos.send(call.build());
        id = heard.take("received", Event.class, Event::hasSubscribed).getSubscribed()
            .getFrameworkId();
    }

    private void launch() throws Exception {
        Offer offer = heard.take("received", Event.class, Event::hasOffers).getOffers()
            .getOffers(0);
        Call.Builder call = call(Call.Type.ACCEPT);
        TaskInfo.Builder task = call.getAcceptBuilder().addOfferIds(offer.getId())
            .addOperationsBuilder().setType(Offer.Operation.Type.LAUNCH).getLaunchBuilder()
            .addTaskInfosBuilder().setName("id").setAgentId(offer.getAgentId())
            .addAllResources(offer.getResourcesList());
        task.getTaskIdBuilder().setValue("id");
        task.getCommandBuilder().setValue("id -un");
        mesos.send(call.build());
    }

    private TaskState acknowledgeNext() throws Exception {
        TaskStatus status = heard.take("received", Event.class, Event::hasUpdate).getUpdate()
            .getStatus();
        Call.Builder call = call(Call.Type.ACKNOWLEDGE);
        call.getAcknowledgeBuilder().setAgentId(status.getAgentId()).setTaskId(status.getTaskId())
            .setUuid(status.getUuid());
        mesos.send(call.build());
        return status.getState();
    }

    public static void main(String[] arguments) throws Exception {
        OverV1 framework = new OverV1(arguments[0]);
        framework.subscribe();
        framework.mesos.reconnect();
        framework.heard.take("disconnected", Object.class);
        framework.subscribe();
        framework.launch();
        while (framework.acknowledgeNext() != TaskState.TASK_FINISHED) {
            continue;
        }
        framework.mesos.send(framework.call(Call.Type.TEARDOWN).build());
    }
}
